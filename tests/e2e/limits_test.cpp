// A policy's limits on time, memory and processes. stated_limits_test.cpp has policyc's own.
#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "runtime/sandbox/cgroup.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

Outcome run_with_limits(const World& world, const std::string& limits, const std::string& script) {
  return world.inside(script, {"--policy", world.write("outside/limits.toml", "[limits]\n" + limits), "--report",
                               world.path("outside/report")});
}

bool can_make_cgroup(uid_t user, std::string_view controller) {
  const std::optional<CgroupSite> site = find_cgroup_site(disk(), controller);
  return site && user == getuid() && access(site->parent.c_str(), W_OK) == 0;
}

bool has_cgroup_of(pid_t launcher) {
  const Result<std::vector<FolderEntry>> entries = disk().list(find_cgroup_site(disk(), "memory").value().parent);
  return std::ranges::any_of(
      *entries, [&](const FolderEntry& entry) { return entry.name.starts_with(cat("policyc-run-", launcher, '-')); });
}

constexpr const char* kFill96MiB = "dd if=/dev/zero of=/dev/null bs=96M count=1 status=none";

/// Starts up to 40 children that wait, and prints how many it could.
constexpr const char* kFortyChildren = R"(exec python3 -c '
import os, resource, time
resource.setrlimit(resource.RLIMIT_NPROC, (resource.getrlimit(resource.RLIMIT_NPROC)[1],) * 2)
r, w = os.pipe()
made = 0
try:
    while made < 40:
        if os.fork() == 0:
            os.close(w); os.read(r, 1); os._exit(0)
        made += 1
except BlockingIOError:
    time.sleep(1)  # Without a cgroup, hits are found by sampling.
open("made", "w").write(str(made))')";

}  // namespace

TEST_CASE("a timeout asks every process to end and exits 124") {
  const World world(GENERATE(from_range(test_users())));
  const Outcome outcome = run_with_limits(
      world, "timeout = '1500ms'", "(trap 'sleep 0.2; echo cleaned up; exit' TERM; sleep 600 & wait) & kill -STOP $$");
  CHECK(outcome.status == 124);
  CHECK(outcome.out == "cleaned up\n");
  CHECK_THAT(outcome.err, has("hit a limit: limits.timeout = \"1500ms\" (" + world.path("outside/limits.toml:2)")));
  CHECK_THAT(world.read("outside/report"), has(R"("kind":"limit","target":"timeout")"));
}

TEST_CASE("a timeout kills what ignores it and is named after a flood of denials") {
  const World world;
  const Outcome outcome = run_with_limits(world, "timeout = '1s'",
                                          "trap '' TERM; for i in {1..30}; do : 2>/dev/null >~/$i; done; sleep 600");
  CHECK(outcome.status == 124);
  CHECK_THAT(outcome.err, has("limits.timeout"));
}

TEST_CASE("limits that are not hit change nothing") {
  NEEDS_FULL_ENGINE("a process limit needs a cgroup");
  const uid_t user = GENERATE(from_range(test_users()));
  SKIP_UNLESS(user != 0 || can_make_cgroup(user, "pids"), "root needs a cgroup for a process limit");
  const World world(user);
  const Outcome outcome = run_with_limits(world, "timeout = '1h'\nprocesses = 100", "echo a >f; cat f | cat; exit 3");
  CHECK(outcome.status == 3);
  CHECK(outcome.out == "a\n");
  CHECK(outcome.err.empty());
}

TEST_CASE("a process limit holds and is reported while the supervisor keeps working") {
  NEEDS_FULL_ENGINE("a process limit needs a cgroup");
  const uid_t user = GENERATE(from_range(test_users()));
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  SKIP_UNLESS(user != 0 || can_make_cgroup(user, "pids"), "root needs a cgroup for a process limit");
  const World world(user);
  world.prepare(kFortyChildren);
  REQUIRE(world.read("ws/made") == "40");
  const Outcome outcome = run_with_limits(world, "processes = 16", kFortyChildren);
  REQUIRE(outcome.status == 0);
  CHECK(std::stoi(world.read("ws/made")) <= 15);
  CHECK(std::stoi(world.read("ws/made")) >= 10);
  CHECK_THAT(outcome.err, has("hit a limit: limits.processes = 16"));
}

TEST_CASE("a memory limit kills the hungry process and not the supervisor") {
  SKIP_UNLESS(can_make_cgroup(getuid(), "memory"), "no memory cgroup can be made here");
  const World world(getuid());
  REQUIRE(run_with_limits(world, "memory = '256MiB'", kFill96MiB).status == 0);
  CHECK(world.read("outside/report").empty());
  const Outcome outcome = run_with_limits(world, "memory = '48MiB'", cat(kFill96MiB, "; echo $? >status"));
  CHECK(world.read("ws/status") == "137\n");
  CHECK_THAT(outcome.err, has("hit a limit: limits.memory = \"48MiB\""));
  CHECK_THAT(world.read("outside/report"), has(R"("kind":"limit","target":"memory")"));
}

TEST_CASE("a memory limit that cannot be held is refused by name") {
  SKIP_UNLESS(!can_make_cgroup(ordinary_user(), "memory"), "this user can make a memory cgroup");
  const World world;
  const Outcome outcome = run_with_limits(world, "memory = '1GiB'", "touch ran");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("limits.memory = \"1GiB\"") && has("cannot be held"));
  CHECK(!world.exists("ws/ran"));
}

TEST_CASE("a limit is refused when the policy lets the command write to cgroups") {
  SKIP_UNLESS(can_make_cgroup(getuid(), "memory"), "no memory cgroup can be made here");
  const World world(getuid());
  const Outcome outcome = run_with_limits(world, "memory = '1GiB'\n[filesystem]\nallow_write = ['/sys']", "true");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("could leave its cgroup"));
}

TEST_CASE("the cgroup of a limit is removed and a later run clears that of a killed one") {
  SKIP_UNLESS(can_make_cgroup(getuid(), "memory"), "no memory cgroup can be made here");
  const World world(getuid());
  world.write("ws/policyc.toml", "limits.memory = '256MiB'");
  const int signal = GENERATE(SIGTERM, SIGKILL);
  Process run(world.launch({"policyc", "run", "-c", "cat /proc/self/cgroup; echo launched; exec sleep 600"}));
  const pid_t launcher = run.pid();
  REQUIRE(run.wait_for_output("launched\n"));
  CHECK(has_cgroup_of(launcher));
  kill(launcher, signal);
  CHECK_THAT(run.finish().out, has(cat("policyc-run-", launcher, '-')));
  for (int tries = 0; signal == SIGKILL && tries < 100 && has_cgroup_of(launcher); ++tries) world.inside("true");
  CHECK(!has_cgroup_of(launcher));
}

TEST_CASE("a command cannot outlast its timeout by holding up the launcher") {
  const World world;
  world.write("outside/limits.toml",
              cat("[limits]\ntimeout = '2s'\n", lacks_user_namespaces() ? "" : "processes = 16"));
  // The denials fill the launcher's queue. Whatever the supervisor then had to tell it would have to wait.
  const std::string ending = GENERATE("kill -STOP $$", "exit", "for i in {1..30}; do (read -u 4) & done; wait");
  const std::string script = cat("exec 3<>alive 4<>never 5<>go; echo launched; read -u 5; ",
                                 "(while :; do : 2>/dev/null >~/denied; done) & sleep 0.5; ", ending);
  world.prepare("mkfifo alive never go");
  Process run(world.launch({"policyc", "run", "--policy", world.path("outside/limits.toml"), "-c", script}));
  REQUIRE(run.wait_for_output("launched\n"));
  kill(run.pid(), SIGSTOP);  // A command that has a terminal can do this by stopping itself.
  CHECK(world.outside("timeout 20 bash -c 'exec 3<>alive <alive 3>&-; echo 1<>go; cat'").status == 0);
  kill(run.pid(), SIGCONT);
  run.finish();
}

TEST_CASE("a command cannot have the supervisor fill shared memory past its limit") {
  NEEDS_FULL_ENGINE("/dev/shm is the host's");
  SKIP_UNLESS(can_make_cgroup(getuid(), "memory"), "no memory cgroup can be made here");
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  const World world(getuid());
  const std::string script = R"(python3 -c '
import os
for i in range(1000):
    open(f"/dev/shm/{i}", "w").close(); os.setxattr(f"/dev/shm/{i}", "user.a", bytes(60000))')";
  const Outcome unlimited = world.inside(script);
  SKIP_UNLESS(unlimited.err.find("not supported") == std::string::npos, "this tmpfs has no extended attributes");
  REQUIRE(unlimited.status == 0);
  CHECK_THAT(run_with_limits(world, "memory = '32MiB'", script).err, has("No space left"));
  CHECK(run_with_limits(world, "memory = '32MiB'", "head -c 8M /dev/zero >/dev/shm/a").status == 0);
}

}  // namespace policyc::test
