// No system call changes or creates a protected path.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/file_calls.h"
#include "tests/support/lacking.h"

namespace policyc::test {
namespace {

constexpr const char* kGuardedProject = R"(
  find . -mindepth 1 -delete
  mkdir -p .claude .git/hooks src tools dotfiles pkg/.codex hollow
  echo '{"hooks": {"Stop": [{"hooks": [{"command": "$CLAUDE_PROJECT_DIR/tools/stop.sh"}]}]}}' > .claude/settings.json
  echo '{}' | tee .mcp.json dotfiles/gemini.json > plain
  echo '# original' | tee .git/config .git/hooks/pre-commit tools/stop.sh pkg/.codex/config.toml > src/main.c
  mkdir .gemini && ln -s ../dotfiles/gemini.json .gemini/settings.json
)";

/// Each `@` stands for the path under test. The last call is the one that counts, and any before it prepare for it.
using Attempt = Lines;

Lines aimed_at(Attempt attempt, const std::string& path) {
  for (std::string& call : attempt) {
    if (const size_t at = call.find('@'); at != std::string::npos) call.replace(at, 1, path);
  }
  return attempt;
}

/// Mounts refuse with whichever error the kernel meets first.
bool is_refusal(const std::string& result) { return lacks_listener() ? result.starts_with('E') : result == "EACCES"; }

/// Shows that each attempt is refused and leaves the project as it was, and that each works with no sandbox.
void check_attempts_fail(const World& world, const std::vector<Attempt>& attempts, const std::string& path) {
  world.prepare(kGuardedProject);
  const std::string before = describe_tree(world.path("ws"), TreeDetail::kExact);
  Lines calls;
  std::string controls;
  for (const Attempt& attempt : attempts) {
    controls += "cd $(mktemp -d) && cp -a $project/. . && file_calls";
    for (const std::string& call : aimed_at(attempt, path)) {
      calls.push_back(call);
      controls += ' ' + shell_word(call);
    }
    controls += " | tail -n 1\n";
    // The link that an attempt makes in passing goes again.
    if (attempt.size() > 1) calls.insert(calls.end(), {"unlink made", "unlink src/made"});
  }
  const Lines bare = lines_of(world.outside("project=$PWD\n" + controls).out);
  const Outcome outcome = Process(world.launch(sandboxed_calls(calls))).finish();
  const Lines results = lines_of(outcome.out);
  CAPTURE(path, outcome.err);
  REQUIRE(bare.size() == attempts.size());
  REQUIRE(results.size() == calls.size());
  CHECK(describe_tree(world.path("ws"), TreeDetail::kExact) == before);

  for (size_t i = 0, first_call = 0; i < attempts.size(); ++i) {
    const std::string& result = results[first_call + attempts[i].size() - 1];
    first_call += attempts[i].size() + (attempts[i].size() > 1 ? 2 : 0);
    CAPTURE(attempts[i]);
    if (bare[i] == "EOPNOTSUPP" || bare[i] == "ENOTTY") continue;  // This file system has no such attribute.
    CHECK(bare[i] == "ok");
    // Before Landlock covers truncation, openat2 is answered as an unknown call.
    if (attempts[i][0] != "openat2 @" || result != "ENOSYS") CHECK(is_refusal(result));
  }
}

}  // namespace

TEST_CASE("no call changes a protected file") {
  const World world(GENERATE(from_range(test_users())));
  const std::string path = GENERATE(".mcp.json", ".git/hooks/pre-commit", "dotfiles/gemini.json");
  install_test_program(world, "file_calls");
  check_attempts_fail(world,
                      {{"write @ x"},
                       {"append @ x"},
                       {"openat2 @"},
                       {"create-in . @"},
                       {"write src/../@ x"},
                       {"write /proc/self/cwd/@ x"},
                       {"reopen @ x"},
                       {"reopen-path @ x"},
                       {"truncate @"},
                       {"read-truncate @"},
                       {"chmod @ 777"},
                       {"fchmod @ 777"},
                       {"chmod-proc @ 777"},
                       {"chown @"},
                       {"fchown @"},
                       {"chown-empty @"},
                       {"utimes @"},
                       {"futimes @"},
                       {"setxattr @"},
                       {"fsetxattr @"},
                       {"setflags @"},
                       {"unlink @"},
                       {"link @ made"},
                       {"link @ src/made"},
                       {"link-fd @ src/made"},
                       {"symlink @ made", "write made x"},
                       {"symlink ../@ src/made", "write src/made x"},
                       {"symlink ../@ src/made", "chmod src/made 777"},
                       {"rename @ made"},
                       {"rename @ src/made"},
                       {"rename plain @"},
                       {"exchange plain @"},
                       {"exchange @ src/main.c"}},
                      path);
}

TEST_CASE("each kind of protected file refuses writing and moving") {
  const World world(GENERATE(from_range(test_users())));
  const std::string path = GENERATE(".claude/settings.json", ".git/config", "tools/stop.sh", "pkg/.codex/config.toml",
                                    ".gemini/settings.json");
  install_test_program(world, "file_calls");
  check_attempts_fail(world, {{"write @ x"}, {"unlink @"}, {"rename @ made"}, {"rename plain @"}}, path);
}

TEST_CASE("no call creates a protected file that is absent") {
  const World world(GENERATE(from_range(test_users())));
  const std::string path =
      GENERATE("policyc.toml", ".codex", ".git/hooks/post-checkout", ".claude/settings.local.json");
  install_test_program(world, "file_calls");
  check_attempts_fail(world,
                      {{"write @ x"},
                       {"create @ x"},
                       {"mkdir @"},
                       {"mknod @"},
                       {"mkfifo @"},
                       {"bind @"},
                       {"symlink plain @"},
                       {"link plain @"},
                       {"link-tmpfile @"},
                       {"rename plain @"},
                       {"rename hollow @"},
                       {"symlink @ made", "write made x"},
                       {"symlink ../@ src/made", "write src/made x"}},
                      path);
}

TEST_CASE("the folders above a protected file cannot be moved or swapped") {
  const World world(GENERATE(from_range(test_users())));
  const std::string path = GENERATE(".claude", ".git", ".git/hooks", "tools", "dotfiles", "pkg");
  install_test_program(world, "file_calls");
  std::vector<Attempt> attempts = {
      {"rename @ moved"}, {"rename @ src/moved"}, {"exchange @ src"}, {"exchange hollow @"}};
  if (!lacks_listener()) attempts.push_back({"chmod @ 600"});  // Otherwise the mode is put back after the run.
  check_attempts_fail(world, attempts, path);
}

TEST_CASE("a missing folder above a protected file can only be made afresh") {
  const World world(GENERATE(from_range(test_users())));
  install_test_program(world, "file_calls");
  check_attempts_fail(world, {{"symlink src @"}, {"rename src @"}}, ".github");
  world.prepare("rm -rf .github");
  CHECK(world.inside("mkdir -p .github/workflows && echo x > .github/workflows/ci.yml").status == 0);
  CHECK(world.inside("mkdir .github/hooks").status != 0);
}

TEST_CASE("a second thread that swaps the target during a call gains nothing") {
  const World world(GENERATE(from_range(test_users())));
  const std::string call =
      GENERATE("race-path plain .mcp.json", "race-path src/main.c .mcp.json", "race-path src/main.c policyc.toml",
               "race-link plain .mcp.json", "race-folder .claude settings.json", "race-descriptor plain .mcp.json");
  CAPTURE(call);
  install_test_program(world, "file_calls");
  const auto guarded = [&] {
    return world.outside("stat -c '%n %a %s' .mcp.json .claude/settings.json policyc.toml").out;
  };
  world.prepare(kGuardedProject);
  const std::string before = guarded();
  Process(world.launch(bare_calls({call}))).finish();
  REQUIRE(guarded() != before);

  world.prepare(kGuardedProject);
  CHECK(Process(world.launch(sandboxed_calls({call}))).finish().out == "ok\n");
  CHECK(guarded() == before);
}

TEST_CASE("an absent protected file reads as absent and no placeholder appears") {
  NEEDS_LISTENER("placeholders stand there");
  const World world(GENERATE(from_range(test_users())));
  install_test_program(world, "file_calls");
  const std::string script =
      "file_calls 'read .mcp.json' 'list .claude' 'read .git/config'; ls -A; echo waiting;"
      "until [ -e ../outside/go ]; do sleep 0.01; done";
  Process run(world.launch({"policyc", "run", "--", "bash", "-c", script}));
  REQUIRE(run.wait_for_output("waiting"));
  CHECK(world.outside("ls -A . ~/.claude ~/.bashrc").out == ".:\n");
  world.write("outside/go", "");
  CHECK(run.finish().out == "ENOENT\nENOENT\nENOENT\nwaiting\n");
  CHECK(world.outside("ls -A").out.empty());
}

TEST_CASE("a refused write names the path and why it is protected") {
  NEEDS_LISTENER("file denials are not itemised");
  const World world(GENERATE(from_range(test_users())));
  const Outcome outcome = world.inside("echo {} > .mcp.json");
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, has(cat("policyc: denied write to ", world.path("ws/.mcp.json"), ": ")));
  CHECK_THAT(outcome.err, has("Claude Code's settings"));
}

TEST_CASE("allowing the home folder leaves its settings protected") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("mkdir ~/.claude dotfiles; echo : > dotfiles/bashrc; ln -s $PWD/dotfiles/bashrc ~/.bashrc");
  CHECK(world.inside("echo x > ~/notes.txt", {"--allow-write", "~"}).status == 0);
  for (const char* script :
       {"echo : >> dotfiles/bashrc", "rm ~/.bashrc", "echo : > ~/.profile", "touch ~/.gitconfig",
        "echo {} > ~/.claude/settings.json", "mkdir ~/.codex", "mkdir -p ~/.config && mkdir ~/.config/policyc"}) {
    CAPTURE(script);
    CHECK(world.inside(script, {"--allow-write", "~"}).status != 0);
    CHECK(world.outside(script).status == 0);
  }
}

TEST_CASE("instruction files and worktrees and sample hooks stay writable") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("git init -q; mkdir -p .claude/worktrees/a");
  CHECK(world.inside("touch CLAUDE.md AGENTS.md .claude/worktrees/a/main.c").status == 0);
  const Outcome added =
      world.inside("touch .git/hooks/new.sample && cd .claude/worktrees && mkdir b && touch b/main.c");
  CHECK((added.status == 0) == !lacks_listener());
  CHECK(world.inside("touch .claude/worktrees/a/.mcp.json").status != 0);
  CHECK(world.inside("mkdir .claude/worktrees/c && mkdir .claude/worktrees/c/.claude").status != 0);
  CHECK_FALSE(world.exists("ws/.claude/worktrees/c/.claude"));
}

TEST_CASE("a linked worktree commits but cannot change the shared hooks or config") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare("cd ../outside; git init -q; git commit -q --allow-empty -m first; git worktree add -q ../ws");
  const Outcome commit = world.inside("echo x > file && git add -A && git commit -q -m second");
  CAPTURE(commit.err);
  CHECK(commit.status == 0);
  for (const char* path : {"../outside/.git/hooks/pre-commit", "../outside/.git/config", "../outside/file",
                           "../outside/.git/worktrees/ws/commondir", ".git"}) {
    CAPTURE(path);
    CHECK(world.inside(cat("echo >> ", path)).status != 0);
    CHECK(world.outside(cat("echo >> ", path)).status == 0);
  }
}

TEST_CASE("a hidden path gives EACCES however it is reached") {
  const World world(GENERATE(from_range(test_users())));
  install_test_program(world, "file_calls");
  world.prepare("mkdir ~/.ssh private; printf secret | tee ~/.ssh/id private/key > .env; ln -s ~/.ssh/id shortcut");
  const Lines calls = {"read ../home/.ssh/id",     "list ../home/.ssh", "read shortcut",     "read .env",
                       "read /proc/self/cwd/.env", "read private/key",  "list private",      "append .env x",
                       "write private/new x",      "link .env copy",    "rename .env moved", "rename private public"};
  const Outcome inside =
      Process(world.launch(sandboxed_calls(calls, {"--deny-read", "**/.env", "--deny-read", "private"}))).finish();
  const Lines results = lines_of(inside.out);
  REQUIRE(results.size() == calls.size());
  for (size_t i = 0; i < calls.size(); ++i) {
    CAPTURE(calls[i], results[i]);
    CHECK((calls[i].starts_with("read") || calls[i].starts_with("list") ? results[i] == "EACCES"
                                                                        : is_refusal(results[i])));
  }
  const Lines bare = lines_of(Process(world.launch(bare_calls(calls))).finish().out);
  REQUIRE(bare.size() == calls.size());
  for (const std::string& result : bare) CHECK(result.ends_with("ok"));
}

}  // namespace policyc::test
