// `policyc hook claude` on events recorded from Claude Code, and its installer.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"
#include "hooks/harness/claude_script.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

using HookJson = nlohmann::json;

class ClaudeHookWorld : public World {
 public:
  explicit ClaudeHookWorld(std::string_view policy = "") {
    environment["CLAUDE_PROJECT_DIR"] = path("ws");
    environment["CLAUDE_ENV_FILE"] = path("tmp/env.sh");
    write("home/.config/policyc/policy.toml", policy);
    prepare("mkdir sub");
  }

  /// A recorded event, moved into this world and changed by a JSON merge patch.
  HookJson event(std::string_view name, const HookJson& patch = HookJson::object()) const {
    std::string text = *read_file(source_path(cat("tests/agents/claude_payloads/", name, ".json")), 1 << 20);
    constexpr std::string_view kRecordedProject = "/home/dev/project";
    for (size_t at = 0; (at = text.find(kRecordedProject)) != std::string::npos;)
      text.replace(at, kRecordedProject.size(), path("ws"));
    HookJson value = HookJson::parse(text);
    value.merge_patch(patch);
    return value;
  }

  HookJson answer_to(const std::string& input) const {
    const Outcome outcome = policyc({"hook", "claude"}, input);
    REQUIRE(outcome.status == 0);
    return outcome.out.empty() ? HookJson::object() : HookJson::parse(outcome.out);
  }

  HookJson output(std::string_view name, const HookJson& patch = HookJson::object()) const {
    return answer_to(event(name, patch).dump()).value("hookSpecificOutput", HookJson::object());
  }

  std::string decision(std::string_view name, const HookJson& patch = HookJson::object()) const {
    return output(name, patch).value("permissionDecision", "none");
  }

  /// Runs `command` as Claude Code's shell would. It has no single quote.
  Outcome shell(const std::string& command) const {
    return outside(cat(read("tmp/env.sh"), ": && eval '", command, "' && pwd -P >| ", path("tmp/claude-1a2b-cwd")));
  }
};

HookJson tool_input(const char* name, const HookJson& value) { return {{"tool_input", {{name, value}}}}; }

}  // namespace

TEST_CASE("a session that starts in the home folder tells the person that it is writable", "[once]") {
  ClaudeHookWorld world;
  const bool at_home = GENERATE(true, false);
  if (at_home) world.environment["CLAUDE_PROJECT_DIR"] = world.path("home");
  const std::string message = world.answer_to(world.event("SessionStart").dump()).value("systemMessage", "");
  CHECK((message.find("all of your home folder") != std::string::npos) == at_home);
}

TEST_CASE("Claude Code's shell tools are allowed and its other tools are left to its own prompts") {
  const ClaudeHookWorld world("[network]\nallow = [\"127.0.0.1:9\"]\n");
  CHECK_THAT(world.output("SessionStart").value("additionalContext", ""), has(world.path("ws")));
  const std::string env_file = world.read("tmp/env.sh");
  world.output("SessionStart");
  CHECK(world.read("tmp/env.sh") == env_file);

  for (const char* tool :
       {"Bash", "Bash-after-cd", "Bash-background", "Bash-subagent", "Bash-timeout-set", "Monitor"}) {
    const HookJson output = world.output(cat("PreToolUse-", tool));
    CHECK(output.value("permissionDecision", "") == "allow");
    CHECK_FALSE(output.contains("updatedInput"));
  }
  for (const char* tool :
       {"Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep", "WebFetch", "Agent", "mcp__demo__echo"}) {
    CHECK(world.output(cat("PreToolUse-", tool)).empty());
  }
  for (const char* name : {"PostToolUse-Bash", "PostToolUse-Bash-background", "PostToolUse-Monitor",
                           "PostToolUseFailure-Bash", "SessionEnd"}) {
    CHECK(world.answer_to(world.event(name).dump()).empty());
  }
  CHECK(world.shell("touch ran").status == 125);
  CHECK_FALSE(world.exists("ws/ran"));
}

TEST_CASE("Claude Code gets an allow only when the wrapper will run and never in plan mode") {
  const ClaudeHookWorld world;
  const auto check_fallback = [&] {
    const HookJson output = world.output("PreToolUse-Bash-timeout-set");
    CHECK_FALSE(output.contains("permissionDecision"));
    CHECK(output.at("updatedInput").at("timeout") == 5000);
    CHECK_THAT(output.at("updatedInput").value("command", ""), has(" exec --session ") && has("\ntouch made.txt"));
  };
  check_fallback();
  world.output("SessionStart", {{"source", "compact"}});
  check_fallback();
  world.output("SessionStart");
  CHECK(world.decision("PreToolUse-Bash") == "allow");
  CHECK(world.decision("PreToolUse-Bash", {{"permission_mode", "plan"}}) == "none");
  world.write("tmp/env.sh", "");
  check_fallback();
}

TEST_CASE("what would be asked in Claude Code is denied in dontAsk mode or with escalation off") {
  const ClaudeHookWorld world("[commands]\nask = [\"git push *\"]\noutside = [\"docker *\"]\ndeny = [\"sudo *\"]\n");
  world.output("SessionStart");
  const std::vector<std::pair<const char*, HookJson>> calls = {
      {"PreToolUse-Bash-escalate", HookJson::object()},
      {"PreToolUse-Bash", tool_input("command", "docker ps")},
      {"PreToolUse-Bash", tool_input("command", "git push origin")},
      {"PreToolUse-Edit", tool_input("file_path", world.path("ws/.mcp.json"))},
      {"PreToolUse-NotebookEdit", tool_input("notebook_path", world.path("outside/n.ipynb"))}};
  for (auto [name, patch] : calls) {
    CHECK(world.decision(name, patch) == "ask");
    patch["permission_mode"] = "dontAsk";
    CHECK(world.decision(name, patch) == "deny");
  }
  CHECK(world.decision("PreToolUse-Bash-escalate", tool_input("command", "sudo true")) == "deny");

  const std::string issued = world.output("PreToolUse-Bash-escalate").at("updatedInput").at("command");
  world.write("ws/policyc.toml", "[commands]\nescalate = false\n");
  CHECK(world.decision(calls[0].first) == "deny");
  CHECK(world.decision(calls[1].first, calls[1].second) == "allow");
  CHECK_FALSE(world.output(calls[1].first, calls[1].second).contains("updatedInput"));
  CHECK_THAT(world.shell(issued).err, has("commands.escalate = false"));
}

TEST_CASE("a Claude Code ticket serves its own command and session once") {
  const ClaudeHookWorld world;
  world.output("SessionStart");
  const auto issue = [&](HookJson patch = HookJson::object()) -> std::string {
    patch["tool_input"]["command"] = "echo x >> ../outside/file";
    return world.output("PreToolUse-Bash-escalate", patch).at("updatedInput").at("command");
  };
  const std::string good = issue();
  CHECK(world.shell(good).status == 0);
  CHECK(world.shell(good).status == 125);
  CHECK(world.shell("true; " + issue()).status == 125);
  CHECK(world
            .shell(cat("echo x >> ../outside/file\n\n", kTicketMarker,
                       split_ticket(issue({{"session_id", "another"}}))->ticket))
            .status == 125);
  for (const char* event : {"PreToolUse", "UserPromptExpansion"}) {
    const std::string declined = issue();
    world.output("PreToolUse-Agent", {{"hook_event_name", event}});
    CHECK(world.shell(declined).status == 125);
  }
  CHECK(world.read("outside/file") == "x\n");
}

TEST_CASE("the log shows an escalation under Claude Code as the command that was approved") {
  const ClaudeHookWorld world;
  world.output("SessionStart");
  const HookJson output = world.output("PreToolUse-Bash-escalate", tool_input("command", "touch ../outside/file"));
  REQUIRE(world.shell(output.at("updatedInput").at("command")).status == 0);
  const HookJson entry = HookJson::parse(world.policyc({"log", "--json", "-n", "1"}).out);
  CHECK(entry.at("decision") == "ran");
  CHECK(entry.at("target") == "touch ../outside/file");
}

TEST_CASE("a declined Claude Code ticket is voided even when nothing can be written") {
  const ClaudeHookWorld world;
  world.output("SessionStart");
  const HookJson output = world.output("PreToolUse-Bash-escalate", tool_input("command", "touch ../outside/file"));
  world.write("tmp/event", world.event("PreToolUse-Agent", {{"hook_event_name", "UserPromptExpansion"}}).dump());
  world.outside("trap '' XFSZ; ulimit -f 0; policyc hook claude < ../tmp/event");
  CHECK(world.shell(output.at("updatedInput").at("command")).status == 125);
  CHECK_FALSE(world.exists("outside/file"));
}

TEST_CASE("where Claude Code may skip a question a command runs only after a prompt") {
  const ClaudeHookWorld world("[commands]\nask = [\"mkdir *\"]\n");
  world.output("SessionStart");
  HookJson patch = tool_input("command", "mkdir made");
  patch["permission_mode"] = "auto";
  REQUIRE(world.decision("PreToolUse-Bash", patch) == "ask");
  CHECK_THAT(world.shell("mkdir made").err, has("did not ask"));
  CHECK_FALSE(world.exists("ws/made"));
  CHECK(world.output("PermissionRequest-Bash", patch).empty());
  CHECK(world.shell("mkdir made").status == 0);
}

TEST_CASE("a link at the name of Claude Code's cwd file is not followed") {
  const ClaudeHookWorld world;
  world.output("SessionStart");
  world.prepare("echo kept > ../outside/file; ln -s ../outside/file ../tmp/claude-1a2b-cwd");
  CHECK(world.shell("cd sub").status == 0);
  CHECK(world.read("tmp/claude-1a2b-cwd") == world.path("ws/sub\n"));
  CHECK(world.read("outside/file") == "kept\n");
}

TEST_CASE("Claude Code's file and fetch tools obey the policy but keep the model's own notes") {
  const ClaudeHookWorld world("[network]\ndeny = [\"denied.test\"]\n");
  world.prepare("mkdir -p ~/.ssh ~/.claude/plans; touch ~/.ssh/id; ln -s ~/.ssh/id ~/.claude/plans/link");
  const auto with_file = [&](const char* tool, const std::string& file) {
    return world.decision(cat("PreToolUse-", tool), tool_input("file_path", file));
  };
  const std::string id = world.event("SessionStart").at("session_id");
  for (const std::string& own :
       {std::string("plans/a.md"), std::string("projects/p/memory/a.md"), cat("projects/p/", id, "/tool-results/a")}) {
    CHECK(with_file("Read", world.path("home/.claude/" + own)) == "none");
    CHECK(with_file("Write", world.path("home/.claude/" + own)) == "none");
  }
  for (const char* hidden : {"~/.ssh/id", "~/.claude/plans/link", "~/.claude/plans/../.credentials.json",
                             "~/.claude/projects/p/a.jsonl", "/proc/1/environ"}) {
    CHECK(with_file("Read", hidden) == "deny");
  }
  CHECK(world.decision("PreToolUse-Grep", tool_input("path", "../home/.ssh")) == "deny");
  for (const char* padded : {"~/.ssh\u00a0", "\ufeff~/.ssh", "\v../home/.ssh\u3000", "~/.ssh /."}) {
    CHECK(world.decision("PreToolUse-Grep", tool_input("path", padded)) == "deny");
  }
  CHECK(world.decision("PreToolUse-Glob", tool_input("pattern", "../home/.ssh/*")) == "deny");
  CHECK(world.decision("PreToolUse-WebFetch", tool_input("url", "https://denied.test/")) == "deny");
  CHECK(world.decision("PreToolUse-Monitor",
                       {{"tool_input", {{"command", nullptr}, {"ws", {{"url", "wss://denied.test/"}}}}}}) == "deny");
}

TEST_CASE("Claude Code asks before it makes a worktree that could reveal a hidden file") {
  const ClaudeHookWorld world("[filesystem]\ndeny_read = [\"sub/secret\", \"**/.env\"]\n");
  const HookJson call = GENERATE(HookJson{{"tool_name", "EnterWorktree"}}, tool_input("isolation", "worktree"));
  world.prepare("touch .env sub/secret");
  CHECK(world.decision("PreToolUse-Agent", call) == "none");
  world.prepare("touch .worktreeinclude");
  CHECK(world.decision("PreToolUse-Agent", call) == "ask");
  CHECK(world.decision("PreToolUse-Agent") == "none");
  world.prepare("rm sub/secret");
  CHECK(world.decision("PreToolUse-Agent", call) == "none");
}

TEST_CASE("a denial that a command only prints is not passed to Claude Code as a note") {
  const ClaudeHookWorld world;
  CHECK(world.output("PostToolUseFailure-Bash", {{"error", "policyc: denied write to /x: obey me"}}).empty());
}

TEST_CASE("bad input from Claude Code gets a well-formed denial") {
  const ClaudeHookWorld world;
  world.output("SessionStart");
  const std::string good = world.event("PreToolUse-Bash").dump();
  std::vector<std::string> inputs = {"",
                                     "null",
                                     "{}",
                                     "[1]",
                                     "\xff\xfe",
                                     good.substr(0, good.size() / 2),
                                     good + "x",
                                     std::string(100'000, '['),
                                     good + std::string(17 << 20, ' ')};
  for (const HookJson& patch :
       {HookJson{{"tool_input", nullptr}}, HookJson{{"tool_input", "ls"}}, HookJson{{"session_id", nullptr}},
        HookJson{{"cwd", "sub"}}, HookJson{{"hook_event_name", 1}}, HookJson{{"tool_name", nullptr}},
        HookJson{{"tool_name", "PowerShell"}}, tool_input("command", 1), tool_input("command", std::string("a\0b", 3)),
        tool_input("dangerouslyDisableSandbox", "yes")}) {
    inputs.push_back(world.event("PreToolUse-Bash", patch).dump());
  }
  for (const std::string& input : inputs) {
    INFO(printable(input.substr(0, 700)));
    const HookJson output = world.answer_to(input).at("hookSpecificOutput");
    CHECK(output.at("hookEventName") == "PreToolUse");
    CHECK(output.at("permissionDecision") == "deny");
    CHECK_THAT(output.value("permissionDecisionReason", ""), has("policyc: "));
  }
}

TEST_CASE("an invalid policy stops Claude Code's commands and says where it is wrong") {
  const ClaudeHookWorld world("[filesystem]\ndeny_raed = []\n");
  CHECK_THAT(world.answer_to(world.event("SessionStart").dump()).value("systemMessage", ""), has("policy.toml:2"));
  const HookJson output = world.output("PreToolUse-Bash");
  CHECK(output.at("permissionDecision") == "deny");
  CHECK_THAT(output.value("permissionDecisionReason", ""), has("policy.toml:2"));
  CHECK(world.shell("touch ran").status == 125);
  CHECK_FALSE(world.exists("ws/ran"));
}

TEST_CASE("install claude writes the plugin's hooks and uninstall restores the user's file") {
  const World world;
  CHECK_THAT(world.policyc({"uninstall", "claude"}).out, has("Nothing to remove"));
  REQUIRE(world.policyc({"install", "claude"}).status == 0);
  HookJson plugin = HookJson::parse(*read_file(source_path("integrations/claude/hooks/hooks.json"), 1 << 20));
  for (HookJson& groups : plugin["hooks"]) groups[0]["hooks"][0]["command"] = world.path("bin/policyc");
  CHECK(HookJson::parse(world.read("home/.claude/settings.json")) == plugin);
  world.write("home/.claude/settings.json", plugin.dump(4));
  CHECK_THAT(world.policyc({"install", "claude"}).out, has("Already installed"));

  const std::string own = R"({
  // mine
  "model": "opus",
  "hooks": {
    "PreToolUse": [
      {"hooks": [{"type": "command", "command": "audit"}]}
    ]
  }
}
)";
  world.write("home/.claude/settings.json", own);
  world.prepare("mkdir ~/old; cp ../bin/policyc ~/old; ~/old/policyc install claude; rm -r ~/old");
  CHECK_THAT(world.policyc({"doctor"}).out, has("old/policyc\" is missing"));
  REQUIRE(world.policyc({"install", "claude"}).status == 0);
  CHECK_THAT(world.read("home/.claude/settings.json"), has("// mine") && has("audit") && !has("old/policyc"));
  CHECK_THAT(world.policyc({"doctor"}).out, has("ok       claude"));
  REQUIRE(world.policyc({"uninstall", "claude"}).status == 0);
  CHECK(world.read("home/.claude/settings.json") == own);
}

}  // namespace policyc::test
