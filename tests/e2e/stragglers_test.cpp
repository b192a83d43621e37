// What a command leaves running: how long it may go on, and that the run's guarantees hold meanwhile.
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// A script that exits once `job` has started. `spin MS` keeps a core busy without starting a program.
std::string leaving_behind(std::string_view job, std::string_view then = {}) {
  return cat("spin() { end=$((${EPOCHREALTIME/./} + $1 * 1000)); until ((${EPOCHREALTIME/./} > end)); do :; done; }\n",
             "exec 3>&1; read < <(echo; exec >&3; ", job, ")\n", then);
}

constexpr std::string_view kWorkAfterGo = "until [ -e ../outside/go ]; do :; done; spin 400; echo survived";

void check_work_may_finish(const World& world, std::vector<std::string> flags) {
  const Outcome brief = world.inside(leaving_behind("spin 200; echo finished"), flags);
  CHECK(brief.out == "finished\n");
  CHECK_THAT(brief.err, !has("left running"));
  const Outcome endless = world.inside(leaving_behind("while :; do :; done"), flags);
  CHECK(endless.status == 0);
  CHECK_THAT(endless.err, has("left running (bash)"));
  flags.insert(flags.end(), {"--policy", world.write("outside/limits.toml", "limits.timeout = '700ms'")});
  CHECK(world.inside(leaving_behind("while :; do :; done"), flags).status == 124);
}

/// Returns standard error.
std::string check_run_ends_with_mount(const World& world, const std::string& script) {
  world.prepare("git init -q; cp .git/config ../outside/config");
  Process run(world.launch({"policyc", "run", "--engine", "namespaces", "--", "bash", "-c", script}));
  REQUIRE(run.wait_for_output("waiting"));
  std::filesystem::rename(world.path("outside/config"), world.path("ws/.git/config"));
  world.write("outside/go", "");
  const Outcome outcome = run.finish();
  CHECK(outcome.out == "waiting\n");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has(".git/config was replaced or removed outside the sandbox"));
  return outcome.err;
}

}  // namespace

TEST_CASE("a background job is ended with the command and named") {
  const World world;
  const Outcome outcome = world.inside("flock held sh -c 'touch up; sleep 300' & until test -e up; do :; done");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, has("left running (flock"));
  CHECK(world.outside("flock -n held true").status == 0);
}

TEST_CASE("a background job that is still at work may finish but not go on for good") {
  check_work_may_finish(World(GENERATE(from_range(test_users()))), {});
}

TEST_CASE("a background job in a container may finish but not go on for good", "[once]") {
  NEEDS_FULL_ENGINE("no container can be made");
  SKIP_UNLESS(have_oci_runtimes(), kNoOciRuntimes);
  check_work_may_finish(World(), {"--engine", GENERATE("container", "gvisor")});
}

TEST_CASE("a busy background job gets no more time once the run is asked to end") {
  const World world;
  const std::string script = leaving_behind(kWorkAfterGo, "trap ': >../outside/go; exit' TERM; echo waiting; wait $!");
  Process run(world.launch({"policyc", "run", "--allow-write", world.path("outside"), "--", "bash", "-c", script}));
  REQUIRE(run.wait_for_output("waiting"));
  kill(run.pid(), SIGTERM);
  CHECK(run.finish().out == "waiting\n");
  REQUIRE(world.exists("outside/go"));
  CHECK(world.inside(leaving_behind(kWorkAfterGo, "kill -INT $$")).out.empty());
  CHECK(world.inside(leaving_behind(kWorkAfterGo)).out == "survived\n");
}

TEST_CASE("a busy background job gets no more time once the host has lifted a mount") {
  NEEDS_MOUNTS();
  const World world;
  const std::string script = leaving_behind(cat("while kill -0 $$ 2>&-; do :; done; echo waiting; ", kWorkAfterGo));
  check_run_ends_with_mount(world, script);
  CHECK(world.outside(cat("bash -c ", shell_word(script), " | cat")).out == "waiting\nsurvived\n");
}

TEST_CASE("a job that outlasts its timeout gets no more time once the host has lifted a mount") {
  NEEDS_MOUNTS();
  const World world;
  world.write("ws/policyc.toml", "limits.timeout = '1500ms'");
  const std::string script =
      "(trap 'sleep 0.1; echo waiting; until [ -e ../outside/go ]; do sleep 0.01; done; sleep 0.4; echo survived' "
      "TERM\n"
      "sleep 300 & wait) & wait";
  CHECK_THAT(check_run_ends_with_mount(world, script), has("limits.timeout"));
  CHECK(world.outside(cat("timeout 1.5 bash -c ", shell_word(script), " | cat")).out == "waiting\nsurvived\n");
}

}  // namespace policyc::test
