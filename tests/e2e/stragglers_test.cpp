// What a command leaves running: how long it may go on, and that the run's guarantees hold meanwhile.
#include <csignal>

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

void check_work_may_finish(const World& world, const std::vector<std::string>& flags) {
  const Outcome brief = world.inside(leaving_behind("spin 200; echo finished"), flags);
  CHECK(brief.out == "finished\n");
  CHECK_THAT(brief.err, !has("left running"));
  const Outcome endless = world.inside(leaving_behind("while :; do :; done"), flags);
  CHECK(endless.status == 0);
  CHECK_THAT(endless.err, has("left running (bash)"));
}

void check_run_ends_with_mount(const World& world, const std::string& script) {
  world.prepare("git init -q");
  Process run(world.launch({"policyc", "run", "--engine", "namespaces", "--", "bash", "-c", script}));
  REQUIRE(run.wait_for_output("waiting"));
  world.prepare("git config user.name Me; touch ../outside/go");
  const Outcome outcome = run.finish();
  CHECK(outcome.out == "waiting\n");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has(".git/config was replaced or removed outside the sandbox"));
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
  CHECK(world.inside(leaving_behind(kWorkAfterGo)).out == "survived\n");
}

TEST_CASE("a busy background job gets no more time once the host has lifted a mount") {
  NEEDS_MOUNTS();
  const World world;
  const std::string script = leaving_behind(cat("spin 60; echo waiting; ", kWorkAfterGo));
  check_run_ends_with_mount(world, script);
  CHECK(world.outside(script + "wait $!").out == "waiting\nsurvived\n");
}

TEST_CASE("a job that outlasts its timeout gets no more time once the host has lifted a mount") {
  NEEDS_MOUNTS();
  const World world;
  world.write("ws/policyc.toml", "limits.timeout = '1500ms'");
  check_run_ends_with_mount(world, "(trap 'sleep 0.1; echo waiting; sleep 300' TERM; sleep 300 & wait) & wait");
}

}  // namespace policyc::test
