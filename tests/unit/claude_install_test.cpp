#include "hooks/harness/claude_install.h"

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

namespace policyc::test {
namespace {

constexpr const char* kClaudeUserFile = "/home/dev/.claude/settings.json";
constexpr const char* kClaudeLocalFile = "/src/.claude/settings.local.json";
constexpr const char* kClaudeManagedFile = "/etc/claude-code/managed-settings.d/10.json";
constexpr const char* kPluginOn = R"({"enabledPlugins": {"policyc@policyc": true}})";

/// What doctor says in /src/app of a machine with these settings files.
std::string claude_diagnosis(const std::map<std::string, std::string>& settings, const char* path = "/bin") {
  FakeFiles files;
  files.file("/bin/policyc").folder("/src/.git");
  for (const auto& [name, content] : settings) files.file(name, content);
  const HookStatus status = diagnose_claude({"/home/dev", "/bin/policyc", "/src/app", {{"PATH", path}}}, files);
  std::string text = status.installed ? "installed" : "absent";
  for (const HookFinding& finding : status.findings) text += cat('\n', finding.problem);
  return text;
}

}  // namespace

TEST_CASE("doctor names the setting that keeps Claude Code's hook from working") {
  CHECK(claude_diagnosis({{kClaudeUserFile, R"({"disableAllHooks": true})"}}) == "absent");
  CHECK(claude_diagnosis({{kClaudeUserFile, kPluginOn}}) == "installed");
  CHECK_THAT(claude_diagnosis({{kClaudeUserFile, kPluginOn}}, "/usr/bin"), has("not on the PATH"));
  const auto with = [](const char* file, const char* content) {
    return claude_diagnosis({{kClaudeUserFile, kPluginOn}, {file, content}});
  };
  CHECK_THAT(with(kClaudeLocalFile, "{\n\"disableAllHooks\": true}"),
             has(cat(kClaudeLocalFile, ":2: disableAllHooks")));
  CHECK_THAT(with(kClaudeLocalFile, R"({"enabledPlugins": {"policyc@policyc": false}})"), has("enabledPlugins"));
  CHECK_THAT(with("/src/app/.claude/settings.json", R"({"sandbox": {"enabled": true}})"), has("own sandbox is on"));
  CHECK_THAT(with(kClaudeManagedFile, R"({"allowManagedHooksOnly": true})"), has("allowManagedHooksOnly"));
  CHECK(with(kClaudeLocalFile, R"({"allowManagedHooksOnly": true})") == "installed");
}

TEST_CASE("a Claude Code plugin that the administrator enables survives the other settings") {
  CHECK(claude_diagnosis(
            {{kClaudeManagedFile, R"({"allowManagedHooksOnly": true, "enabledPlugins": {"policyc@x": true}})"},
             {kClaudeLocalFile, R"({"disableAllHooks": true, "enabledPlugins": {"policyc@x": false}})"}}) ==
        "installed");
}

TEST_CASE("doctor names the events for which Claude Code has no hook") {
  const char* partial =
      R"({"hooks": {"PreToolUse": [{"hooks": [{"command": "policyc", "args": ["hook", "claude"]}]}]}})";
  CHECK_THAT(claude_diagnosis({{kClaudeUserFile, partial}}), has("no hook for SessionStart") && !has("PreToolUse"));
}

}  // namespace policyc::test
