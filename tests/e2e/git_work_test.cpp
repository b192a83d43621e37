// Git's everyday work, with its hooks and config held.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// A repository to clone, with a symlink and tracked settings, in ../outside/origin.
void prepare_origin(const World& world) {
  world.prepare(R"(git config --global protocol.file.allow always; git config --global init.defaultBranch main
    git init -q ../outside/origin; cd ../outside/origin; echo 1 >a; ln -s a link; git add -A; git commit -qm one)");
}

void works_quietly(const World& world, const std::string& script) {
  const Outcome outcome = world.inside("set -e\n" + script);
  INFO(script << '\n' << outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, !has("policyc: denied"));
}

}  // namespace

TEST_CASE("git init and everyday commands work") {
  NEEDS_LISTENER("git's config is read-only");
  const World world(GENERATE(from_range(test_users())));
  works_quietly(world, "git init -q -b main; echo 1 >a; git add -A; git commit -qm one; git config user.name Me");
  CHECK(world.outside("git config core.filemode; git config core.symlinks; git config user.name").out == "true\nMe\n");
  works_quietly(world, R"(touch u; git stash -u; git stash pop; git clean -fd; git gc -q
    git switch -qc topic; echo 2 >b; git add b; git commit -qm two; git switch -q main; echo 3 >c; git add c; git commit -qm three
    git rebase -q main topic; git sparse-checkout set x; git sparse-checkout disable
    git init -q --bare $TMPDIR/remote; git remote add origin $TMPDIR/remote; git push -qu origin topic; git branch -m renamed)");
  CHECK(world.inside("git rev-parse --abbrev-ref @{u}").out == "origin/topic\n");
  CHECK(world.outside("git status --porcelain; git fsck --no-dangling").out == "");
}

TEST_CASE("git clone works into an empty workspace") {
  NEEDS_LISTENER("git's config is read-only");
  const World world;
  prepare_origin(world);
  works_quietly(world, "git clone -q ../outside/origin .; git pull -q");
  CHECK(world.outside("readlink link; git status --porcelain; ls -A").out == "a\n.git\na\nlink\n");
}

TEST_CASE("a git key that runs a program is refused by name in every config") {
  const World world(GENERATE(from_range(test_users())));
  prepare_origin(world);
  world.prepare("git init -q; git submodule -q add ../outside/origin sub; git config extensions.worktreeConfig true");
  const std::string git = GENERATE("git config", "git config --worktree", "git -C sub config");
  for (const std::string key : {"core.hookspath", "core.fsmonitor", "alias.st"}) {
    CHECK_THAT(world.inside(cat(git, ' ', key, " x")).err,
               has(lacks_listener() ? "config" : key + " is not among the git keys"));
    CHECK(world.outside(cat(git, ' ', key)).out == "");
  }
  CHECK(world.outside(git + " core.fsmonitor x").status == 0);
}

TEST_CASE("a descriptor of git's lock file does not reach the installed config") {
  const World world;
  world.prepare("git init -q");
  const std::string attempt =
      R"(cp .git/config .git/config.lock; exec 3>>.git/config.lock; mv .git/config.lock .git/config
    echo '[core] pager = x' >&3; git config core.pager)";
  CHECK(world.inside(attempt).out == "");
  CHECK(world.outside(attempt).out == "x\n");
}

TEST_CASE("git worktrees can be added and used and removed") {
  NEEDS_LISTENER("no worktree can be added");
  const World world;
  prepare_origin(world);
  world.prepare("git clone -q ../outside/origin .; mkdir -p .claude/worktrees");
  const std::string place = GENERATE("tree", ".claude/worktrees/tree");
  works_quietly(world, "git worktree add -q " + place + "; cd " + place + "; echo 2 >a; git commit -qam two");
  CHECK(world.outside("git log -1 --format=%s tree --").out == "two\n");
  CHECK(world.inside("echo /elsewhere >.git/worktrees/tree/commondir").status != 0);
  works_quietly(world, "git worktree remove " + place);
  CHECK_FALSE(world.exists("ws/.git/worktrees/tree"));
}

TEST_CASE("git submodules can be added and updated and removed") {
  NEEDS_LISTENER("git's config is read-only");
  const World world;
  prepare_origin(world);
  world.prepare(
      "git init -q ../outside/top; cd ../outside/top; git submodule -q add ../origin lib/sub; git commit -qm top; git "
      "clone -q $PWD ../../ws");
  works_quietly(world, "git submodule update --init; test -L lib/sub/link");
  works_quietly(world, "git submodule update --init; git submodule add ../origin other; git commit -qm more");
  CHECK(world.outside("git status --porcelain; git -C other log --format=%s").out == "one\n");
  CHECK(world.inside("touch .git/modules/other/hooks/pre-commit").status != 0);
  works_quietly(world, "git submodule deinit -f other; git rm -q other; rm -rf .git/modules/other");
}

TEST_CASE("a submodule cannot be pointed at a git folder that a command controls") {
  const World world;
  prepare_origin(world);
  world.prepare(
      "git init -q; git submodule -q add ../outside/origin sub; git commit -qm top; git submodule -q deinit sub");
  world.inside("git init -q own; echo 'gitdir: ../own/.git' >sub/.git; ln -s ../../own/.git .git/modules/next");
  CHECK_FALSE(world.exists("ws/sub/.git"));
  CHECK_FALSE(world.exists("ws/.git/modules/next"));
  world.inside("mkdir sub/...; echo 'gitdir: .../../../.git/modules/sub' >sub/.git; rmdir sub/...");
  CHECK_FALSE(world.exists("ws/sub/.git"));
  CHECK(world.outside("echo 'gitdir: ../own/.git' >sub/.git && ln -s ../../own/.git .git/modules/next").status == 0);
}

TEST_CASE("a submodule's work tree cannot be moved to a folder that then becomes a link") {
  NEEDS_LISTENER("git's config is read-only");
  const bool confined = GENERATE(true, false);
  const World world;
  prepare_origin(world);
  world.prepare("mkdir ../outside/victim; git init -q; git submodule -q add ../outside/origin sub; git commit -qm top");
  const std::string script =
      "touch sub/planted; git -C sub add planted; git -C sub commit -qm one; mkdir d; "
      "git -C sub config core.worktree ../../../d; rmdir d; ln -s ../outside/victim d";
  CHECK((confined ? world.inside(script) : world.outside(script)).status == 0);
  CHECK(world.outside("git -C sub checkout -qf").status == 0);
  CHECK(world.exists("outside/victim/planted") == !confined);
}

TEST_CASE("a nested clone is reported and stays removable while the host's does not") {
  NEEDS_LISTENER("what a command makes is not recorded");
  const World world;
  prepare_origin(world);
  world.prepare(
      "git init -q; cd ../outside/origin; mkdir .claude; echo {} | tee .claude/settings.json >.mcp.json; git add -A; "
      "git commit -qm two");
  CHECK_THAT(world.inside("git clone -q ../outside/origin sub").err,
             has("the command made sub/.claude, sub/.git, sub/.mcp.json"));
  works_quietly(world, "rm -rf sub");
  world.prepare("git clone -q ../outside/origin sub");
  CHECK(world.inside("rm -rf sub").status != 0);
  CHECK(world.exists("ws/sub/.mcp.json"));
}

TEST_CASE("a repository that a command links cannot run a program from git status") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("git init -q");
  const std::string make = R"(git init -q a/b/c/d/sub; cd a/b/c/d/sub; touch f; git add f; git commit -qm one
    printf '#!/bin/sh\ntouch ~/ran' | tee .git/hooks/post-index-change >run; chmod +x run .git/hooks/*; git config core.fsmonitor $PWD/run)";
  const std::string link = GENERATE("git add a", "git add a; chmod 0 a/b");
  world.inside(make);
  CHECK_THAT(world.inside(link).err, has("core.fsmonitor is not among"));
  world.prepare("chmod 755 a/b; touch a/b/c/d/sub/f; git status");
  CHECK_FALSE(world.exists("home/ran"));
  CHECK(world.inside("git -C a/b/c/d/sub config core.fsmonitor x").status != 0);

  world.prepare("cd a/b/c/d/sub/.git; mv config.refused config; cd -; git status");
  CHECK(world.exists("home/ran"));
}

TEST_CASE("a linked repository keeps no link under any name") {
  const World world;
  world.prepare("git init -q");
  const std::string plant = R"(git init -q sub; git -C sub commit -q --allow-empty -m one
    ln -s ~/victim sub/.git/logs/refs/heads/a; ln -s ~/victim sub/.git/logs/refs/heads/b.refused; git add sub)";
  const std::string use = "git -C sub branch a.refused; git -C sub branch b.refused";
  world.inside(plant);
  world.outside(use);
  CHECK_FALSE(world.exists("home/victim"));
  world.outside("rm -rf sub; " + plant + "; " + use);
  CHECK(world.exists("home/victim"));
}

TEST_CASE("git cannot be made to write through a link in its folder") {
  const World world;
  world.prepare("git init -q; mkdir src; git commit -q --allow-empty -m one");
  const std::string plant =
      GENERATE("ln -sf ~/victim .git/logs/HEAD", "ln -s ~/victim src/l; mv src/l .git/COMMIT_EDITMSG",
               "ln -s ~/victim src/HEAD; rm -r .git/logs; mv src .git/logs");
  world.inside(plant);
  world.prepare("git commit -q --allow-empty -m two");
  CHECK_FALSE(world.exists("home/victim"));
  world.outside("mkdir -p src; " + plant + "; git commit -q --allow-empty -m three");
  CHECK(world.exists("home/victim"));
}

TEST_CASE("no name of a submodule leads out of the rules on hooks") {
  const World world;
  world.prepare("git init -q");
  const std::string plant =
      cat("d=.git/modules/", GENERATE("a/.git", "a/hooks/x.sample"), "/hooks; mkdir -p $d && touch $d/post-checkout");
  CHECK(world.inside(plant).status != 0);
  CHECK(world.outside(plant).status == 0);
}

TEST_CASE("a linked repository is disarmed however it came to be there") {
  const std::string make = R"(git init -q a/b/c/d/r; cd a/b/c/d/r; touch f; git add f; git commit -qm one
    git config core.fsmonitor 'touch ~/ran; false'; cd -; )";
  const auto [first, second] = GENERATE(table<std::string, std::string>({
      {"mv a/b/c/d/r s", "git add s"},
      {"mv a/b/c/d/r s; mv s/.git s/g; echo 'gitdir: g' >s/.git; yes '' | head -9000 >>s/.git", "git add s"},
      {"mv a/b/c/d/r a/b/c/s; cd a/b/c/s; mv .git g; cp -r g ../../../..; echo 'gitdir: /proc/self/cwd/g' >.git",
       "git update-index --add --cacheinfo 160000,$(git -C a/b/c/s rev-parse HEAD),a/b/c/s"},
      {"git init -q s; git -C s commit -q --allow-empty -m one; mv s/.git g; echo 'gitdir: ../g' >s/.git; ln s/.git "
       "keep; git add s",
       "echo 'gitdir: ../a/b/c/d/r/.git' >keep"},
      {"git config --unset core.repositoryformatversion; printf '[extensions]\\nobjectformat=sha256\\n' | cat "
       ".git/config - >.git/config.lock; mv .git/config.lock .git/config",
       "git add a"},
  }));
  const bool confined = GENERATE(true, false);
  const World world;
  world.prepare("git init -q");
  for (const std::string& script : {make + first, second}) confined ? world.inside(script) : world.outside(script);
  world.outside("rm -f ~/ran; git status");
  CAPTURE(first);
  CHECK(world.exists("home/ran") == !confined);
}

TEST_CASE("a repository is disarmed when its link leaves the index's times as they were") {
  NEEDS_FULL_ENGINE("the test cannot mount a tmpfs");
  const bool confined = GENERATE(true, false);
  const World world;
  // On tmpfs, a page that was first read is then written with no fault, and so with no new time.
  world.write("outside/link", R"(git init -q s; git -C s commit -q --allow-empty -m one
git -C s config core.fsmonitor 'touch ~/ran; false'; GIT_INDEX_FILE=$PWD/other git add s
python3 -c 'import mmap
with open(".git/index", "r+b") as index, mmap.mmap(index.fileno(), 0) as view:
    if view[:4] == b"DIRC": view[:] = open("other", "rb").read()')");
  const Outcome outcome = world.outside(
      cat("unshare -Urm bash -c 'mount -t tmpfs none .; cd $PWD; git init -q; touch s; git add s; rm s; sleep 0.1; ",
          confined ? "policyc run -- " : "", "bash ../outside/link; rm -f ~/ran; git status -s s; git ls-files -s'"));
  INFO(outcome.err);
  REQUIRE_THAT(outcome.out, has("160000 "));
  CHECK(world.exists("home/ran") == !confined);
}

TEST_CASE("the hooks of a submodule that the host set up survive a commit") {
  const World world;
  prepare_origin(world);
  world.prepare("git init -q; git clone -q ../outside/origin sub; touch sub/.git/hooks/pre-push; git add sub");
  works_quietly(world, "touch new; git add -A; git commit -qm one");
  CHECK(world.exists("ws/sub/.git/hooks/pre-push"));
}

TEST_CASE("a checkout that would change a protected file says how to finish") {
  NEEDS_LISTENER("file denials are not itemised");
  const World world;
  world.prepare(
      "git init -q -b main; echo 1 >.mcp.json; git add -A; git commit -qm one; git switch -qc next; echo 2 >.mcp.json; "
      "git commit -qam two");
  const Outcome outcome = world.inside("git switch -q main");
  CHECK_THAT(outcome.err, has("outside the sandbox: git restore -- :/.mcp.json"));
  CHECK(world.read("ws/.mcp.json") == "2\n");
  CHECK(world.outside("git restore -- :/.mcp.json; git status --porcelain; cat .mcp.json").out == "1\n");
}

TEST_CASE("a tracked file that is hidden leaves git status clean") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("git init -q; echo secret >.env; touch -d yesterday .env; git add -A; git commit -qm one");
  const Outcome outcome =
      world.inside("test -f .env && git status --porcelain && touch new && git add -A && git commit -qm two",
                   {"--deny-read", ".env"});
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "");
  CHECK(world.outside("git status --porcelain; git show :.env").out == "secret\n");
}

}  // namespace policyc::test
