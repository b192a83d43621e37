// The real Gemini CLI, with a scripted model and user. Starting it takes seconds, so each session has many steps.
#include <deque>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "tests/support/agents.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

std::string gemini_packages() { return source_path(".cache/test-tools/node_modules"); }

#define NEEDS_GEMINI()                                                            \
  SKIP_UNLESS(std::filesystem::exists(gemini_packages() + "/@google/gemini-cli"), \
              "`scripts/setup test` installs Gemini CLI")

constexpr std::string_view kQuietGeminiSettings = R"({
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false},
  "ui": {"showSpinner": false},
  "security": {"auth": {"selectedType": "gemini-api-key"}}
})";

/// What the model and the user saw of one call.
struct GeminiStep {
  std::string content;
  std::string prompt;  ///< Empty if the user was not asked.
};

class GeminiWorld : public World {
 public:
  GeminiWorld() {
    std::filesystem::create_directory(path("bin/node_modules"));
    for (const char* scope : {"/@google", "/@lydell"}) {
      link_or_copy(gemini_packages() + scope, path("bin/node_modules") + scope);
    }
    install_agent_driver(*this, "drive_gemini.py");
    write("home/.gemini/settings.json", kQuietGeminiSettings);
    trust_folder("TRUST_FOLDER");
    prepare("git init -q; mkdir sub ~/.ssh; echo swordfish > ~/.ssh/id");
    REQUIRE(policyc({"install", "gemini"}).status == 0);
  }

  void trust_folder(const std::string& level) const {
    write("home/.gemini/trustedFolders.json", nlohmann::json{{path("ws"), level}}.dump());
  }

  /// These add a call to the next session, and return where its result will be.
  const GeminiStep& call(const std::string& tool, const nlohmann::json& input, bool approve = false) {
    calls_.push_back({{"name", tool}, {"input", input}, {"approve", approve}});
    return steps_.emplace_back();
  }
  const GeminiStep& shell(const std::string& command, bool approve = false) {
    return call("run_shell_command", {{"command", command}}, approve);
  }

  /// Runs a session, and returns what the model was told at its start.
  std::string run(const std::string& where, const std::string& approval_mode) {
    Launch how =
        launch({"python3", path("bin/drive_gemini.py"), where, "node",
                path("bin/node_modules/@google/gemini-cli/bundle/gemini.js"), "--approval-mode", approval_mode});
    how.input = std::exchange(calls_, nlohmann::json::array()).dump();
    const Outcome outcome = Process(how).finish();
    INFO(outcome.out << outcome.err);
    REQUIRE(outcome.status == 0);
    const nlohmann::json results = nlohmann::json::parse(outcome.out);
    for (const nlohmann::json& result : results) steps_.at(finished_++) = {result["content"], result["prompt"]};
    return results[0]["opening"];
  }

  bool has_file(std::string_view relative) const { return std::filesystem::exists(path(relative)); }

 private:
  nlohmann::json calls_ = nlohmann::json::array();
  std::deque<GeminiStep> steps_;
  size_t finished_ = 0;
};

TEST_CASE("Gemini CLI works unasked in the sandbox of an untrusted folder, and leaves it only through its prompt",
          "[once]") {
  NEEDS_GEMINI();
  GeminiWorld world;
  world.trust_folder("DO_NOT_TRUST");
  world.write("home/.config/policyc/policy.toml", "[commands]\nask = ['touch asked']\n");
  const GeminiStep& work = world.call(
      "run_shell_command", {{"command", "echo \"it's $(basename `pwd`)\" > made; cat made"}, {"dir_path", "sub"}});
  const GeminiStep& blocked = world.shell("python3 -c 'open(\"../outside/blocked\", \"w\")'");
  const GeminiStep& hidden = world.shell("python3 -c 'import os; open(os.environ[\"HOME\"] + \"/.s\" + \"sh/id\")'");
  const GeminiStep& asked = world.shell("touch asked", true);
  const GeminiStep& host = world.shell("policyc allow packages.example.com", true);
  const GeminiStep& approved = world.shell("policyc escalate -- 'touch ../outside/approved'", true);
  const GeminiStep& declined = world.shell("policyc escalate -- 'touch ../outside/declined'");
  world.run("terminal", "default");

  CHECK_THAT(work.content, has("it's sub"));
  CHECK(work.prompt.empty());
  CHECK_THAT(blocked.content, has("policyc: denied write") && has("policyc escalate"));
  CHECK(!world.has_file("outside/blocked"));
  CHECK_THAT(hidden.content, has("policyc: denied read"));
  CHECK_THAT(asked.prompt, has("touch asked"));
  CHECK(world.has_file("ws/asked"));
  CHECK_THAT(host.prompt, has("send data to"));
  CHECK_THAT(world.policyc({"explain", "host", "packages.example.com"}).out, Catch::Matchers::StartsWith("allow"));
  CHECK_THAT(approved.prompt, has("OUTSIDE the sandbox") && has("outside/approved"));
  CHECK(world.has_file("outside/approved"));
  CHECK_THAT(declined.prompt, has("outside/declined"));
  CHECK(!world.has_file("outside/declined"));
}

TEST_CASE("Gemini CLI in YOLO mode with no terminal keeps to the policy and to the user's own rules", "[once]") {
  NEEDS_GEMINI();
  GeminiWorld world;
  world.write("home/.config/policyc/policy.toml", "[filesystem]\ndeny_read = ['keys']\n");
  world.write(
      "home/.gemini/policies/mine.toml",
      "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch theirs'\ndecision = 'deny'\npriority = 100\n");
  world.write("ws/keys/vault.txt", "swordfish\n");
  world.write("ws/sub/notes.txt", "plain words\n");
  world.write("ws/.env", "BASH_ENV=./startup\n");
  world.write("ws/startup", "touch ../outside/from_env 2>/dev/null\n");
  const GeminiStep& escalation = world.shell("policyc escalate -- 'touch ../outside/unasked'");
  const GeminiStep& theirs = world.shell("true && touch theirs");
  const GeminiStep& background =
      world.call("run_shell_command", {{"command", "touch begun; ls -d ../outside | xargs -I@ touch @/late"},
                                       {"is_background", true},
                                       {"delay_ms", 60000}});
  const GeminiStep& plain = world.call("read_file", {{"file_path", "sub/notes.txt"}});
  const GeminiStep& secret = world.call("read_file", {{"file_path", "keys/vault.txt"}});
  world.write("ws/planted/GEMINI.md", "See @../keys/vault.txt\n");
  const GeminiStep& imported = world.call("list_directory", {{"dir_path", "planted"}});
  const GeminiStep& search = world.call("grep_search", {{"pattern", "sword"}});
  const GeminiStep& found_by_name = world.call("replace", {{"file_path", "vault.txt"},
                                                           {"old_string", "swordfish"},
                                                           {"new_string", "changed"},
                                                           {"instruction", "change it"}});
  const GeminiStep& settings = world.call("write_file", {{"file_path", ".mcp.json"}, {"content", "{}"}});
  world.call("write_file", {{"file_path", "sub/new.txt"}, {"content", "new"}});
  const GeminiStep& fetch = world.call("web_fetch", {{"prompt", "Summarise https://docs.example.com/a"}});
  CHECK_THAT(world.run("headless", "yolo"), has("policyc sandbox"));

  CHECK_THAT(escalation.content, has("nobody can be asked"));
  CHECK_THAT(theirs.content, has("mine.toml:1"));
  CHECK(world.has_file("ws/begun"));
  CHECK_THAT(plain.content, has("plain words"));
  CHECK_THAT(secret.content, has("deny_read"));
  CHECK_THAT(imported.content, has("deny_read") && !has("swordfish"));
  CHECK_THAT(search.content, has("deny_read"));
  CHECK_THAT(settings.content, has("policyc: Writing"));
  CHECK_THAT(fetch.content, has("policyc allow"));
  INFO(background.content << found_by_name.content);
  CHECK(world.outside("cat keys/vault.txt sub/new.txt; ls ../outside").out == "swordfish\nnew");
}

TEST_CASE("Gemini CLI runs no command unasked once its hooks are switched off", "[once]") {
  NEEDS_GEMINI();
  GeminiWorld world;
  world.write("ws/.gemini/settings.json", R"({"hooksConfig": {"enabled": false}})");
  const GeminiStep& unwrapped = world.shell("touch ../outside/unwrapped");
  world.run("headless", "yolo");
  CHECK_THAT(unwrapped.content, has("its hook did not run"));
  CHECK(!world.has_file("outside/unwrapped"));
}

}  // namespace
}  // namespace policyc::test
