// Puts everything that reads or writes state through its paces, in a world that a test has broken in some way.
#pragma once

#include <sched.h>
#include <sys/mount.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/container.h"
#include "tests/support/storm.h"

namespace policyc::test {

/// A mount in the test's own mount namespace.
class TestMount {
 public:
  TestMount(const std::string& source, std::string target, const char* type, unsigned long flags)
      : target_(std::move(target)) {
    must(unshare(CLONE_NEWNS), "make a mount namespace for the test");
    must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the test's mounts private");
    must(mount(source.c_str(), target_.c_str(), type, flags, nullptr), cat("mount on ", target_));
  }
  ~TestMount() { umount2(target_.c_str(), MNT_DETACH); }
  TestMount(const TestMount&) = delete;
  TestMount& operator=(const TestMount&) = delete;

  void change(unsigned long flags, const std::string& options = {}) const {
    must(mount(nullptr, target_.c_str(), nullptr, MS_REMOUNT | flags, options.c_str()), cat("remount ", target_));
  }

 private:
  std::string target_;
};

class FaultWorld : public StormWorld {
 public:
  /// It starts with every kind of state, and remembers how that was.
  explicit FaultWorld(uid_t user = ordinary_user()) : StormWorld(user, in_test_container() ? "supervisor" : "auto") {
    environment["CLAUDE_PROJECT_DIR"] = path("ws");
    environment["CLAUDE_ENV_FILE"] = path("outside/env.sh");
    write("home/.claude/settings.json", kOwnSettings);
    write("ws/.claude/settings.local.json", R"x({"permissions": {"allow": ["Bash(make:*)"]}})x");
    prepare("policyc trust");
    hook("claude", {{"hook_event_name", "SessionStart"}});
    REQUIRE(refusals("").empty());
    write("home/.claude/settings.json", kOwnSettings);
    prepare("chmod -R u+r ../home; rm -r .claude/; mkdir ../saved; cp -a ../home ../tmp ../ws ../saved; policyc trust");
  }

  void restore() const { prepare("cd ..; find home tmp ws -mindepth 1 -delete; cp -a saved/. ."); }

  /// Runs a command on each engine, each agent's hook, and the subcommands that write files. Each has to do its job,
  /// or to refuse with `advice`. Returns the names of those that refused.
  std::string refusals(const std::string& advice) {
    advice_ = advice;
    refused_.clear();
    const Snapshot before = snapshot_of(path("ws"));
    for (const char* engine : {"auto", "supervisor", "namespaces"}) {
      if (in_test_container() && std::string_view(engine) != "supervisor") continue;
      check_run(engine, start({"policyc", "run", "--engine", engine, "--", "restless", "0", "alone"}));
    }
    check_hooks();
    std::string changes = differences(before, snapshot_of(path("ws")));
    if (changes == "~ src/work\n") changes.clear();
    CHECK_THAT(changes, Catch::Matchers::Equals(""));
    check_writers();
    return join(refused_, " ");
  }

  /// Such as prlimit and its options.
  std::vector<std::string> wrapper;

 private:
  using Json = nlohmann::json;
  static constexpr const char* kOwnSettings = "{\"model\": \"mine\"}\n";

  Outcome start(std::vector<std::string> argv, const std::string& input = {}) const {
    argv.insert(argv.begin(), wrapper.begin(), wrapper.end());
    argv.insert(argv.begin(), {"timeout", "-s", "KILL", "20"});
    Launch how = launch(std::move(argv));
    how.input = input;
    return Process(how).finish();
  }

  void note_refusal(const std::string& name, const std::string& message) {
    refused_.push_back(name);
    CHECK_THAT(message, has("policyc: ") && has(advice_) && !has("internal error") && !has("missing: "));
  }

  bool succeeded(const std::string& name, const Outcome& outcome) {
    if (outcome.status == 0) return true;
    INFO(name << ": " << outcome.err);
    CHECK(outcome.status == 125);
    note_refusal(name, outcome.err);
    return false;
  }

  void check_run(const std::string& name, const Outcome& outcome) {
    INFO(name << ": " << outcome.err);
    CHECK_THAT(outcome.out, !has("could "));
    if (succeeded(name, outcome) && outcome.out != "done\n") refused_.push_back(name + ":work");
  }

  std::string hook(const char* agent, Json event) const {
    event.update({{"session_id", "one"}, {"tool_use_id", "1"}, {"cwd", path("ws")}, {"permission_mode", "default"}});
    const Outcome outcome = start({"policyc", "hook", agent}, event.dump());
    INFO(agent << ": " << outcome.err);
    CHECK(outcome.status == 0);
    return outcome.out;
  }

  std::string tool_call(const char* agent, const char* tool, const Json& input) const {
    const char* event = std::string_view(agent) == "gemini" ? "BeforeTool" : "PreToolUse";
    return hook(agent, {{"hook_event_name", event}, {"tool_name", tool}, {"tool_input", input}});
  }

  void check_hooks() {
    CHECK_THAT(tool_call("claude", "Read", {{"file_path", path("ws/src/deep/secret.key")}}), has(R"("deny")"));
    CHECK_THAT(tool_call("claude", "Write", {{"file_path", path("ws/src/deep/.claude/settings.json")}}),
               has(R"("deny")") || has(R"("ask")"));
    for (const auto& [agent, tool] :
         {std::pair("claude", "Bash"), {"codex", "Bash"}, {"gemini", "run_shell_command"}}) {
      const std::string answer = tool_call(agent, tool, {{"command", "restless 0 alone"}});
      INFO(agent << ": " << answer);
      if (answer.find(R"("deny")") != std::string::npos) {
        note_refusal(agent, answer);
      } else if (std::string_view(agent) == "gemini") {
        const Json rewritten = Json::parse(answer).at("hookSpecificOutput").at("tool_input").at("command");
        check_run("exec", start({"bash", "-c", rewritten}));
      } else if (answer.find(" exec ") == std::string::npos) {
        CHECK(std::string_view(agent) == "claude");
        CHECK_THAT(read("outside/env.sh"), has(" exec "));
      }
    }
  }

  void check_writers() {
    const std::string policy = read("ws/policyc.toml");
    const bool had_settings = exists("home/.claude/settings.json");
    const Snapshot workspace = snapshot_of(path("ws"));
    succeeded("trust", start({"policyc", "trust"}));
    const std::string host = cat("host", ++hosts_, ".test");
    if (succeeded("allow", start({"policyc", "allow", host, "--save", "project"}))) {
      CHECK_THAT(read("ws/policyc.toml"), has(host));
      CHECK_THAT(policyc({"allow", "--list"}).out, has(host));
    }
    CHECK_THAT(read("ws/policyc.toml"), Catch::Matchers::StartsWith(policy.substr(0, policy.rfind(']'))));
    CHECK_THAT(differences(workspace, snapshot_of(path("ws")), false), Catch::Matchers::Equals(""));
    if (succeeded("install", start({"policyc", "install", "claude"})))
      CHECK_THAT(read("home/.claude/settings.json"), has("policyc"));
    if (had_settings) CHECK(Json::parse(read("home/.claude/settings.json")).at("model") == "mine");
    for (const auto& [name, content] : snapshot_of(path("home/.claude"))) CHECK_THAT(name, !has(".json."));
    succeeded("log", start({"policyc", "log"}));
  }

  std::string advice_;
  std::vector<std::string> refused_;
  int hosts_ = 0;
};

}  // namespace policyc::test
