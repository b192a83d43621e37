// What holds for every agent's hook: it denies when it cannot answer, and its session fixes the policy.
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// A hook whose event never ends. The first part is more than a pipe holds, so by "reading" the hook has begun to read.
Launch hook_with_endless_event(const World& world, const std::string& agent) {
  const std::string event = "printf '%2000000s' ''; echo reading >&2; while kill -0 $$ 2>&-; do sleep 0.1; done";
  return world.launch({"bash", "-c", cat("exec policyc hook ", agent, " < <(", event, ')')});
}

}  // namespace

// Every agent takes status 2 for a denial, and would run the command after any other failure.
TEST_CASE("a hook that crashes denies the call", "[once]") {
  const World world;
  const std::string agent = GENERATE("claude", "codex", "gemini");
  const int number = GENERATE(SIGSEGV, SIGABRT);
  CAPTURE(agent, number);
  Process hook(hook_with_endless_event(world, agent));
  REQUIRE(hook.wait_for_output("reading"));
  kill(hook.pid(), number);
  const Outcome outcome = hook.finish();
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, has("policyc: denied: policyc failed while judging this call"));
}

TEST_CASE("a hook that runs out of time denies the call", "[once]") {
  const World world;
  const Outcome outcome = Process(hook_with_endless_event(world, "claude")).finish();
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, has("policyc: denied: judging this call took too long"));
}

TEST_CASE("no folder or variable or flag widens the policy of a session") {
  const World world(GENERATE(from_range(test_users())));
  world.write("home/wide/policyc/policy.toml",
              cat("filesystem.allow_write = [", in_quotes(world.path("outside")), "]"));
  const std::string command = cat("F=", world.path("outside/made"), "; touch $F; echo ran");
  const nlohmann::json event = {{"hook_event_name", "BeforeTool"},
                                {"session_id", "one"},
                                {"cwd", world.path("ws")},
                                {"tool_name", "run_shell_command"},
                                {"tool_input", {{"command", command}}}};
  const nlohmann::json answer = nlohmann::json::parse(world.policyc({"hook", "gemini"}, event.dump()).out);
  const std::string wrapped = answer.at("hookSpecificOutput").at("tool_input").at("command");
  const size_t after_session = wrapped.find(" -c ");
  REQUIRE(after_session != std::string::npos);

  for (const auto& [before, flag] :
       {std::pair("cd ../outside; ", ""), {"XDG_CONFIG_HOME=~/wide ", ""}, {"", " --allow-write ../outside"}}) {
    CAPTURE(before, flag);
    const Outcome outcome =
        world.outside(cat(before, wrapped.substr(0, after_session), flag, wrapped.substr(after_session)));
    CHECK(outcome.out == (*flag == '\0' ? "ran\n" : ""));
    CHECK_FALSE(world.exists("outside/made"));
    world.prepare(cat(before, "policyc run", flag, " -c ", shell_word(command)));
    CHECK(world.exists("outside/made"));
    world.prepare("rm -f ../outside/made");
  }
}

}  // namespace policyc::test
