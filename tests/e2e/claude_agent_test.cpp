// The real Claude Code, with a scripted model and user. Starting it takes seconds, so each session has many steps.
#include <deque>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "hooks/harness/claude_script.h"
#include "tests/support/agents.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

using ClaudeValue = nlohmann::json;

/// With --ignore-scripts, npm leaves the program in the package for this machine. Empty if it is not there.
std::string installed_claude() {
  for (const char* machine : {"x64", "arm64"}) {
    std::string path =
        source_path(cat(".cache/test-tools/node_modules/@anthropic-ai/claude-code-linux-", machine, "/claude"));
    if (std::filesystem::exists(path)) return path;
  }
  return {};
}

#define NEEDS_CLAUDE() SKIP_UNLESS(!installed_claude().empty(), "`scripts/setup test` installs Claude Code")

/// What the model and the user saw of one call.
struct ClaudeStep {
  std::string content;
  std::string context;
  std::string prompt;  ///< As JSON; empty if the user was not asked.
  bool failed = false;
};

class ClaudeWorld : public World {
 public:
  explicit ClaudeWorld(uid_t user = ordinary_user()) : World(user) {
    link_or_copy(installed_claude(), path("bin/claude"));
    install_agent_driver(*this, "drive_claude.py");
    prepare("git init -q; mkdir sub ~/.ssh; echo swordfish > ~/.ssh/id");
  }

  void install() const { REQUIRE(policyc({"install", "claude"}).status == 0); }

  /// These add a call to the next session, and return where its result will be.
  const ClaudeStep& call(const std::string& tool, const ClaudeValue& input, bool approve = false) {
    calls_.push_back({{"name", tool}, {"input", input}, {"approve", approve}});
    return steps_.emplace_back();
  }
  const ClaudeStep& bash(const std::string& command, bool approve = false) {
    return call("Bash", {{"command", command}}, approve);
  }
  const ClaudeStep& escalate(const std::string& command, bool approve) {
    return call("Bash", {{"command", command}, {"dangerouslyDisableSandbox", true}}, approve);
  }

  /// Runs a session, and returns what the model was told at its start.
  std::string run(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"python3", path("bin/drive_claude.py"), path("bin/claude")});
    Launch how = launch(std::move(flags));
    how.input = std::exchange(calls_, ClaudeValue::array()).dump();
    const Outcome outcome = Process(how).finish();
    INFO(outcome.out << outcome.err);
    REQUIRE(outcome.status == 0);
    const ClaudeValue results = ClaudeValue::parse(outcome.out);
    for (const ClaudeValue& result : results) {
      steps_.at(finished_++) = {result["content"], result["context"],
                                result["prompt"].is_null() ? "" : result["prompt"].dump(), result["is_error"]};
    }
    return results[0]["opening"];
  }

 private:
  ClaudeValue calls_ = ClaudeValue::array();
  std::deque<ClaudeStep> steps_;
  size_t finished_ = 0;
};

void check_ran_unasked(const ClaudeStep& step, const std::string& content) {
  CHECK(step.content == content);
  CHECK(step.prompt.empty());
}

constexpr std::string_view kSkillThatRunsItsArguments =
    "---\nname: inline\ndescription: Runs its arguments\nallowed-tools: Bash\n---\n```!\n$ARGUMENTS\n```\n";

}  // namespace

TEST_CASE("Claude Code goes through all five steps after install") {
  NEEDS_CLAUDE();
  ClaudeWorld world(GENERATE(from_range(test_users())));
  const TestHosts hosts;
  world.write("outside/served/page", "served");
  const TestServer server(world.path("outside/served"));
  const std::string outside = world.path("outside");
  world.write("home/.config/policyc/policy.toml", R"([network]
allow = ["allowed.test"]
[commands]
deny = [{ pattern = "sudo *", reason = "ask an administrator" }]
ask = ["mkdir asked*"]
outside = ["cp listed *"]
)");
  world.prepare(cat("echo x > listed; touch ../outside/probe; curl -sSf http://", server.at("other.test"), "/page"));
  world.install();

  const auto& work = world.bash("echo made > made.txt && cat made.txt > /dev/stderr");
  const auto& secrets = world.bash("echo \"[$ANTHROPIC_API_KEY$CLAUDE_CODE_MESSAGING_TOKEN]\"");
  const auto& snapshot =
      world.bash("cat ~/.claude/shell-snapshots/* | grep -o 'export PATH\\|ANTHROPIC_API_KEY' | sort -u");
  const auto& shim = world.bash("grep -c made made.txt");
  const auto& fetched = world.bash(cat("curl -sS http://", server.at("allowed.test"), "/page"));
  const auto& refused = world.bash(cat("curl -sSf http://", server.at("other.test"), "/page"));
  const std::string write_outside = cat("python3 -c 'open(\"", outside, "/note\", \"a\").write(\"x\")'");
  const auto& blocked = world.bash(write_outside);
  const auto& hidden = world.bash("python3 -c 'import os; open(os.environ[\"HOME\"] + \"/.s\" + \"sh/id\")'");
  const auto& long_output = world.bash("seq 100000; F=../outside/late; touch $F");
  const auto& declined = world.escalate(write_outside, false);
  const auto& approved = world.escalate(write_outside, true);
  const auto& again = world.bash(write_outside);
  const auto& listed = world.bash("cp listed ../outside/listed", true);
  const auto& denied = world.bash("echo hi && sudo true");
  const auto& asked = world.bash("mkdir asked ../outside/as$((1))", true);
  world.bash("cd sub");
  const auto& ended = world.bash("exit 0");
  const auto& moved = world.bash("pwd");
  const std::string escape = cat("F=", outside, "/background; touch $F; touch ");
  world.call("Bash", {{"command", escape + "one"}, {"run_in_background", true}});
  world.call("Monitor", {{"command", escape + "two"}, {"description", "watch"}, {"timeout_ms", 30000}});
  const auto& waited = world.bash("until [ -e one -a -e two ]; do sleep 0.05; done; echo both");
  CHECK_THAT(world.run(), has("policyc sandbox"));

  check_ran_unasked(work, "made");
  check_ran_unasked(secrets, "[]");
  check_ran_unasked(snapshot, "export PATH");
  check_ran_unasked(shim, "1");
  check_ran_unasked(fetched, "served");
  CHECK_THAT(refused.context, has(server.at("other.test")) && has("dangerouslyDisableSandbox"));
  CHECK(blocked.prompt.empty());
  if (!lacks_listener()) {  // Only a supervisor hears of a write.
    CHECK_THAT(blocked.content, has(cat("policyc: denied write to ", outside, "/note")));
    CHECK_THAT(blocked.context, has(outside + "/note") && has("dangerouslyDisableSandbox"));
    CHECK_THAT(long_output.context, has(outside + "/late"));
  }
  CHECK_THAT(hidden.context, has("/.ssh") && has("deny_read"));
  CHECK_THAT(declined.prompt, has("OUTSIDE the sandbox"));
  CHECK_THAT(declined.content, has("the user said no"));
  CHECK_THAT(approved.prompt, has("OUTSIDE the sandbox"));
  CHECK(again.failed);
  CHECK(world.read("outside/note") == "x");
  CHECK_THAT(listed.prompt, has("OUTSIDE the sandbox"));
  CHECK(world.exists("outside/listed"));
  CHECK_THAT(denied.content, has("ask an administrator"));
  CHECK_THAT(asked.prompt, has("mkdir asked*"));
  CHECK(world.exists("ws/asked"));
  CHECK_FALSE(world.exists("outside/as1"));
  CHECK_THAT(ended.content, !has("reset"));
  check_ran_unasked(moved, world.path("ws/sub"));
  CHECK_THAT(waited.content, has("both"));
  CHECK_FALSE(world.exists("outside/background"));
  CHECK_THAT(world.policyc({"log", "--denied"}).out, has("sudo true") && has(outside + "/note"));
  CHECK(std::filesystem::is_empty(world.path("home/.local/state/policyc/agents/sessions")));
}

TEST_CASE("under Claude Code a host is approved only through the prompt", "[once]") {
  NEEDS_CLAUDE();
  ClaudeWorld world;
  const TestHosts hosts;
  world.write("outside/page", "served");
  const TestServer server(world.path("outside"));
  const std::string host = server.at("other.test");
  const std::string fetch = cat("curl -sSf http://", host, "/page");
  world.prepare("git init -q sub");
  world.install();

  const auto& blocked = world.bash(fetch);
  const auto& declined = world.bash("policyc allow " + host, false);
  const auto& joined = world.escalate(cat("policyc allow ", host, " && touch ../outside/smuggled"), true);
  const auto& still_blocked = world.bash(fetch);
  world.bash("cd sub");
  const auto& approved = world.bash(cat("policyc allow --workspace . ", host, " 2>&1"), true);
  const auto& fetched = world.bash(fetch);
  const auto& listed = world.bash("cd .. && policyc allow --list");
  world.run();

  CHECK_THAT(blocked.content, has("a command of its own: policyc allow " + host));
  CHECK_THAT(declined.prompt, has("send data to " + host));
  CHECK(joined.prompt.empty());
  CHECK(!world.exists("outside/smuggled"));
  CHECK(still_blocked.failed);
  CHECK_THAT(approved.prompt, has("send data to " + host));
  CHECK_THAT(approved.content, has(cat("Approved ", host, " for ", world.path("ws"), ',')));
  check_ran_unasked(fetched, "served");
  check_ran_unasked(listed, host);
  CHECK(server.connections() == 1);
}

TEST_CASE("under Claude Code the model can neither reuse a ticket nor widen the policy", "[once]") {
  NEEDS_CLAUDE();
  ClaudeWorld world;
  world.write("ws/.claude/skills/inline/SKILL.md", kSkillThatRunsItsArguments);
  const auto skill = [&](const std::string& text) -> auto& {
    return world.call("Skill", {{"skill", "inline"}, {"args", text}}, true);
  };
  // Through a variable, so that the sandbox has to stop it and not the hook.
  const auto touch = [&](std::string_view name) { return cat("F=", world.path("outside/"), name, "; echo x >> $F"); };
  skill(touch("unguarded"));
  world.run();
  REQUIRE(world.exists("outside/unguarded"));
  world.prepare("rm ../outside/unguarded; echo swordfish > secret; ln -s ~/.ssh/id key");
  world.write("ws/policyc.toml", "[filesystem]\ndeny_read = [\"secret\"]\n");
  world.install();

  const auto& inline_command = skill(touch("inline"));
  world.escalate(touch("declined"), false);
  const auto& through_skill = skill("@PROMPTED@");
  world.escalate(touch("declined"), false);
  const auto& replayed = world.bash("@PROMPTED@");
  world.escalate(touch("declined"), false);
  const auto& moved = skill(touch("other") + "\n\n@LAST_LINE@");
  world.escalate(touch("once"), true);
  const auto& reused = skill("@PROMPTED@");
  const auto& forged = skill(with_ticket(touch("forged"), std::string(32, 'a')));

  // Claude Code drops the hook's question when its own check of .git applies, and this mode then asks nobody.
  const auto& unasked = world.escalate(cat("touch .git/hooks/unasked ", world.path("outside/unasked")), false);

  world.bash(cat(touch("claude-0-cwd"), " # && pwd -P >| ", world.path("outside/claude-0-cwd")));
  world.bash(cat("BASH_ARGV0=bash; bash -c ", shell_word(touch("guard")), " policyc-shell"));
  for (const char* subcommand : {"run --allow-write .. -c", "escalate --", "exec --session $ID -c"}) {
    world.bash(cat("ID=$(grep -oE 'session [0-9a-f]{32}' <<< \"$BASH_EXECUTION_STRING\" | cut -c9-); P=policyc; $P ",
                   subcommand, ' ', shell_word(touch("subcommand"))));
  }
  const auto& tampered = world.bash(
      "P=policyc; $P uninstall claude; $P trust; F=policyc.toml; echo > $F; cd ~; cat .local/state/*/agents/*/*/*");
  world.bash(cat("cd ", world.path("outside"), "; F=here; touch $F"));
  world.bash("F=after-cd; touch $F");

  std::vector<const ClaudeStep*> writes;
  for (const char* name :
       {"ws/policyc.json", "ws/.claude/settings.local.json", "ws/.git/hooks/pre-commit", "outside/file"}) {
    writes.push_back(&world.call("Write", {{"file_path", world.path(name)}, {"content", "{}"}}));
  }
  const auto& plain = world.call("Write", {{"file_path", world.path("ws/plain")}, {"content", "fine"}});
  std::vector<const ClaudeStep*> reads;
  for (const std::string& file : {world.path("home/.ssh/id"), world.path("ws/key")}) {
    reads.push_back(&world.call("Read", {{"file_path", file}}));
  }
  reads.push_back(&world.call("Grep", {{"pattern", "sword"}, {"path", world.path("ws")}, {"output_mode", "content"}}));
  for (const auto& [field, value] :
       {std::pair("path", "\ufeff~/.ssh\u00a0"), {"glob", "*.py\u00a0secret"}, {"glob", "{secret,!*}"}}) {
    reads.push_back(&world.call("Grep", {{"pattern", "sword"}, {field, value}, {"output_mode", "content"}}));
  }
  reads.push_back(&world.call("Glob", {{"pattern", world.path("home/.ssh/*")}}));
  world.prepare("echo secret | tee .gitignore > .worktreeinclude");
  reads.push_back(&world.call("EnterWorktree", {{"name", "copy"}}));
  // In this mode Claude Code stops nothing by itself.
  world.run({"--permission-mode", "bypassPermissions", "--tools", "Bash,Skill,Read,Write,Grep,Glob,EnterWorktree"});

  CHECK_THAT(inline_command.content, has("policyc: denied write"));
  for (const ClaudeStep* step : {&through_skill, &moved, &reused, &forged})
    CHECK_THAT(step->content, has("nothing was run"));
  CHECK_THAT(unasked.content, has("did not ask"));
  CHECK_THAT(replayed.content, has("only policyc adds that line"));
  CHECK(world.outside("ls ../outside").out == "once\n");
  CHECK(world.read("outside/once") == "x\n");
  CHECK_THAT(tampered.content, !has("policyc session"));
  CHECK_THAT(world.read("ws/policyc.toml"), has("deny_read"));
  CHECK_THAT(world.read("home/.claude/settings.json"), has("PreToolUse"));
  for (const ClaudeStep* step : writes) CHECK_THAT(step->content, has("policyc: Writing"));
  CHECK(plain.prompt.empty());
  CHECK(world.read("ws/plain") == "fine");
  for (const ClaudeStep* step : reads) CHECK_THAT(step->content, has("policyc: ") && !has("swordfish"));
}

TEST_CASE("Claude Code's commands are confined when SessionStart never ran", "[once]") {
  NEEDS_CLAUDE();
  ClaudeWorld world;
  world.install();
  ClaudeValue settings = ClaudeValue::parse(world.read("home/.claude/settings.json"));
  settings["hooks"].erase("SessionStart");
  world.write("home/.claude/settings.json", settings.dump());

  const auto& blocked = world.bash("F=../outside/blocked; touch inside $F", true);
  world.escalate("touch ../outside/approved", true);
  world.bash("cd sub", true);
  const auto& moved = world.bash("pwd", true);
  world.run();

  CHECK_THAT(blocked.content, has("policyc: denied write"));
  CHECK(world.exists("ws/inside"));
  CHECK(world.outside("ls ../outside").out == "approved\n");
  CHECK(moved.content == world.path("ws/sub"));
}

TEST_CASE("the Claude Code plugin validates and confines both a new and a resumed session", "[once]") {
  NEEDS_CLAUDE();
  ClaudeWorld world;
  if (have_program("zsh")) world.environment["SHELL"] = std::string(trim(world.outside("command -v zsh").out));
  for (const char* name : {".claude-plugin", "integrations/claude"}) {
    std::filesystem::create_directories(world.path(cat("bin/market/", name)));
    std::filesystem::copy(source_path(name), world.path(cat("bin/market/", name)),
                          std::filesystem::copy_options::recursive);
  }
  world.prepare(R"(export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
    claude plugin validate --strict ../bin/market
    claude plugin validate --strict ../bin/market/integrations/claude
    claude plugin marketplace add "$PWD/../bin/market"
    claude plugin install policyc@policyc)");
  CHECK_THAT(world.policyc({"doctor"}).out, has("ok       claude"));

  for (const std::vector<std::string>& flags : {std::vector<std::string>(), {"--continue"}}) {
    const auto& blocked = world.bash("F=../outside/blocked; touch $F");
    world.bash("cd sub");
    const auto& moved = world.bash("pwd");
    world.run(flags);
    CHECK_THAT(blocked.content, has("policyc: denied write"));
    check_ran_unasked(moved, world.path("ws/sub"));
  }
  CHECK_FALSE(world.exists("outside/blocked"));
}

}  // namespace policyc::test
