// The `namespaces` engine's placeholders and mounts. The engine is named, so these run whatever the host lacks but
// namespaces.
#include <csignal>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kHeldRepository = "git init -q; mkdir src; echo a >src/a; git add -A; git commit -qm a";
constexpr const char* kAllHeldNames = "find . | sort";

Launch held_run(const World& world, const std::string& script) {
  return world.launch({"policyc", "run", "--engine", "namespaces", "--", "bash", "-c", script});
}

Outcome run_held(const World& world, const std::string& script) { return Process(held_run(world, script)).finish(); }

std::string after_go(const std::string& script) {
  return "echo waiting; until [ -e ../outside/go ]; do sleep 0.01; done; " + script;
}

}  // namespace

TEST_CASE("placeholders do not disturb git or policyc inside or outside the sandbox") {
  NEEDS_MOUNTS();
  const World world(GENERATE(from_range(test_users())));
  world.prepare(kHeldRepository);
  const std::string work = R"(set -e; git status --porcelain; git diff HEAD; git add -A; git diff --cached --name-only
    touch u; echo b >src/a; git stash -qu; git stash pop -q; git clean -qfd; git reset -q --hard HEAD
    git worktree list >/dev/null; git fsck --no-dangling; git status --porcelain)";
  Process run(held_run(world, after_go(work)));
  REQUIRE(run.wait_for_output("waiting"));
  REQUIRE(world.exists("ws/policyc.toml"));
  const Outcome outside =
      world.outside(work + "; policyc check >/dev/null; cd src; policyc explain write a >/dev/null");
  CHECK(outside.out + outside.err == "");
  CHECK(outside.status == 0);
  world.write("outside/go", "");
  const Outcome inside = run.finish();
  CHECK(inside.out + inside.err == "waiting\n");
  CHECK(inside.status == 0);
  CHECK(world.outside("ls -A").out == ".git\nsrc\n");
}

TEST_CASE("placeholders stay until the last run ends whichever made them") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(kHeldRepository);
  const std::string before = world.outside(kAllHeldNames).out;
  const std::string attempt =
      "for f in .mcp.json .git/commondir .github/hooks/a.json; do (echo . >$f) 2>/dev/null && echo $f; done";
  Process first(held_run(world, "echo waiting; until [ -e ../outside/end ]; do sleep 0.01; done"));
  REQUIRE(first.wait_for_output("waiting"));
  Process second(held_run(world, after_go(attempt)));
  REQUIRE(second.wait_for_output("waiting"));
  world.write("outside/end", "");
  CHECK(first.finish().status == 0);
  world.prepare("cd ../outside; policyc run -- true; touch go");
  const Outcome outcome = second.finish();
  CHECK(outcome.out + outcome.err == "waiting\n");
  CHECK(world.outside(kAllHeldNames).out == before);
  CHECK(world.outside("mkdir -p .github/hooks; " + attempt).out == ".mcp.json\n.git/commondir\n.github/hooks/a.json\n");
}

TEST_CASE("runs that start and end at once all keep their guard and leave no placeholder") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(kHeldRepository);
  const std::string before = world.outside(kAllHeldNames).out;
  const Outcome outcome = world.outside(R"(for w in 1 2 3 4; do for n in 1 2 3 4 5; do
    policyc run --engine namespaces -c '! (echo x >.mcp.json || echo x >.git/commondir) 2>/dev/null' || echo failed
    done & done; wait)");
  CHECK(outcome.out + outcome.err == "");
  CHECK(world.outside(kAllHeldNames).out == before);
}

TEST_CASE("a crashed run's placeholders are cleared but not what the user has put there") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(kHeldRepository);
  Process run(held_run(world, "echo 'ref: refs/heads/x' >HEAD; echo waiting; sleep 300"));
  REQUIRE(run.wait_for_output("waiting"));
  kill(run.pid(), SIGKILL);
  run.finish();
  REQUIRE(world.exists("ws/.mcp.json"));
  world.prepare("flock .mcp.json true; echo {} >.claude/settings.json; rm -r .zed; mkdir .zed");
  world.prepare(GENERATE("policyc clean", "cd ../outside; policyc run -- true"));
  CHECK(world.outside("LC_ALL=C ls -A . .claude; ls .git/commondir").out ==
        ".:\n.claude\n.git\n.zed\nHEAD.refused\nsrc\n\n.claude:\nsettings.json\n");
}

TEST_CASE("a folder that one run has closed hides no settings from the next") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(std::string(kHeldRepository) + "; mkdir -p p/.codex");
  const std::string closed = GENERATE("p", ".git");
  Process first(held_run(world, "chmod 0 " + closed + "; " + after_go("true")));
  REQUIRE(first.wait_for_output("waiting"));
  const std::string attempt = "chmod 755 " + closed + "; echo x >p/.codex/config.toml";
  CHECK_THAT(run_held(world, attempt).err, has(closed == "p" ? "Read-only file system" : ".git is closed"));
  world.write("outside/go", "");
  first.finish();
  CHECK_FALSE(world.exists("ws/p/.codex/config.toml"));
  world.prepare(attempt);
}

TEST_CASE("a command cannot pass the workspace off as a bare repository") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(kHeldRepository);
  const std::string plant = R"(cp -r .git/{HEAD,objects,refs} .; rm .git/HEAD; echo '[x] y = planted' >config)";
  Process run(held_run(world, plant + "; " + after_go("true")));
  REQUIRE(run.wait_for_output("waiting"));
  CHECK(world.outside("git config x.y").out == "");
  world.write("outside/go", "");
  CHECK_THAT(run.finish().err, has("HEAD was set aside"));
  CHECK(world.outside("git config x.y").out == "");
  CHECK(world.outside("mv HEAD.refused HEAD; git config x.y").out == "planted\n");
}

TEST_CASE("a run ends when the host lifts one of its mounts") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(kHeldRepository);
  Process run(held_run(world, "echo waiting; sleep 300"));
  REQUIRE(run.wait_for_output("waiting"));
  world.prepare("git config user.name Me");
  const Outcome outcome = run.finish();
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has(".git/config was replaced or removed outside the sandbox"));
}

TEST_CASE("a run ends when the host renames a protected file") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare("echo {} >.mcp.json");
  Process run(held_run(world, "echo waiting; sleep 300"));
  REQUIRE(run.wait_for_output("waiting"));
  world.prepare("mv .mcp.json old");
  CHECK(run.finish().status == 125);
}

TEST_CASE("a git config that lost its mount keeps only harmless changes") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(kHeldRepository);
  for (const char* key : {"user.name", "core.fsmonitor"}) {
    Process run(held_run(world, "echo waiting; sleep 300"));
    REQUIRE(run.wait_for_output("waiting"));
    world.prepare(cat("git config ", key, " changed"));
    CHECK(run.finish().status == 125);
  }
  CHECK(world.outside("git config --local user.name; git config core.fsmonitor").out == "changed\n");
  CHECK(world.outside("git config -f .git/config.refused core.fsmonitor").out == "changed\n");
}

TEST_CASE("git cannot write through a link that was set aside or is named as if it were") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(cat(kHeldRepository, "; touch ../outside/victim"));
  const std::string link = "ln -sf $PWD/../outside/victim .git/logs/refs/heads/";
  const std::string commit = "git checkout -qB x.refused; git commit -q --allow-empty -m b; cat ../outside/victim";
  CHECK_THAT(run_held(world, link + GENERATE("x", "x.refused")).err, has("was set aside"));
  CHECK(world.outside(commit).out == "");
  CHECK_THAT(world.outside(link + "x.refused; " + commit).out, has("commit: b"));
}

TEST_CASE("no HEAD is left whatever becomes of the commondir placeholder") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(kHeldRepository);
  Process run(held_run(world, "echo x >HEAD; echo waiting; sleep 300"));
  REQUIRE(run.wait_for_output("waiting"));
  world.prepare("rm -r commondir");
  run.finish();
  CHECK_FALSE(world.exists("ws/HEAD"));
  world.prepare("echo . >dot; ln -s dot commondir");
  CHECK(run_held(world, "echo x >HEAD").status != 0);
  CHECK_FALSE(world.exists("ws/HEAD"));
  CHECK(world.outside("echo x >HEAD").status == 0);
}

TEST_CASE("a work tree with a stray HEAD keeps its symlinks") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(cat(kHeldRepository, "; touch HEAD; ln -s a src/link"));
  CHECK(run_held(world, "touch src/new").err == "");
  CHECK(world.outside("cat src/link").out == "a\n");
}

TEST_CASE("a git folder that is planted inside a submodule's is disarmed") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(cat(kHeldRepository, "; git -c protocol.file.allow=always submodule -q add $PWD s"));
  const std::string plant = "cd .git/modules/s; mkdir -p n; cp -r HEAD objects refs n";
  const std::string accepted = "git rev-parse --resolve-git-dir .git/modules/s/n";
  CHECK_THAT(run_held(world, plant).err, has("n/HEAD was set aside"));
  CHECK(world.outside(accepted).status != 0);
  CHECK(world.outside("git -C s status").status == 0);
  CHECK(world.outside(cat('(', plant, " -f); ", accepted)).status == 0);
}

TEST_CASE("mounts hold submodules and worktrees and git still works in them") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare(cat(kHeldRepository, R"(; git clone -q . ../outside/o; git worktree add -q .claude/worktrees/w
    for s in lib/s empty; do git -c protocol.file.allow=always submodule -q add $PWD/../outside/o $s; done
    git commit -qm two; git submodule -q deinit empty; echo .claude >>.git/info/exclude)"));
  const Outcome work = run_held(world, R"(set -e; git status --porcelain
    for d in lib/s .claude/worktrees/w; do (cd $d; echo b >src/a; git commit -qam b; git status --porcelain); done)");
  CHECK(work.out + work.err == "");
  CHECK(work.status == 0);
  const std::string attempts =
      R"(for f in .git/modules/{lib/s/{config,hooks/pre-commit},new/config} lib/s/.git empty/.git \
    .git/worktrees/{w,new}/commondir .claude/worktrees/{w,new}/.mcp.json; do mkdir -p ${f%/*} && echo >>$f && echo; done | wc -l)";
  CHECK(run_held(world, attempts).out == "0\n");
  CHECK(world.outside(attempts).out == "9\n");
}

TEST_CASE("a pinned folder stays in place and files move in and out of it") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare("mkdir -p pkg/.codex; touch f");
  CHECK(run_held(world, R"(python3 -c 'import os; os.rename("f", "pkg/f")' && ! mv pkg moved && chmod 0 pkg)").status ==
        0);
  CHECK(world.exists("ws/pkg/f"));
  CHECK(world.outside("ls pkg/.codex && mv pkg moved").status == 0);
}

TEST_CASE("mounts grant a file without its folder and refuse a wildcard write deny by its line") {
  NEEDS_MOUNTS();
  const World world;
  world.prepare("touch ../outside/file");
  world.inside("echo x | tee ../outside/{file,other,absent}",
               {"--engine", "namespaces", "--allow-write", "../outside/file", "--allow-write", "../outside/absent"});
  CHECK(world.outside("cd ../outside; ls; cat file").out == "file\nx\n");
  world.write("ws/policyc.toml", "[filesystem]\ndeny_write = ['**/*.pem']\n");
  const Outcome outcome = run_held(world, "echo ran");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("**/*.pem") && has("policyc.toml:2"));
}

TEST_CASE("the private /tmp lasts between runs and shows a workspace that is in the host's") {
  NEEDS_MOUNTS();
  const World world(GENERATE(from_range(test_users())));
  const Outcome outcome = world.with_own_tmp(R"(unset TMPDIR; mkdir /tmp/w; cd /tmp/w; touch /tmp/theirs
    policyc run --engine namespaces -c 'echo 1 >/tmp/mine; touch made $TMPDIR/t; test ! -e /tmp/theirs || echo seen'
    policyc run --engine namespaces -- cat /tmp/mine; ls -A; test ! -e /tmp/mine || echo leaked)");
  CHECK(outcome.out + outcome.err == "1\nmade\n");
}

}  // namespace policyc::test
