// What only a VM does. The guards that it shares with containers are in tests/e2e/walls_test.cpp.
#include <csignal>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

std::string prepared_guest_kernel() { return variable(current_environment(), "POLICYC_VM_KERNEL"); }

#define NEEDS_QEMU()                                                                  \
  SKIP_UNLESS(have_program("qemu-system-x86_64") && !prepared_guest_kernel().empty(), \
              "needs QEMU and POLICYC_VM_KERNEL")

struct VmWorld : World {
  explicit VmWorld(uid_t user = ordinary_user()) : World(user) {
    environment["POLICYC_VM_KERNEL"] = prepared_guest_kernel();
    environment["POLICYC_VM_ACCEL"] = "emulation";
  }

  Launch in_vm(const std::string& script, const std::string& policy = {}) const {
    return launch({"policyc", "run", "--engine", "microvm", "--policy", write("outside/policy.toml", policy), "--",
                   "bash", "-c", script});
  }

  pid_t child_of(const Process& run, const char* name) const {
    return std::stoi(outside(cat("pgrep -P ", run.pid(), ' ', name)).out);
  }
};

TEST_CASE("a microVM has its own kernel, the caller's ids, the host's tools and no device to get out by") {
  NEEDS_QEMU();
  const uid_t user = GENERATE(from_range(test_users()));
  const VmWorld world(user);
  world.write("home/tools/note", "shown\n");
  world.write("home/other", "");
  const std::string script = R"sh(
    id -u; cat ~/tools/note; grep -qf boot /proc/sys/kernel/random/boot_id && echo same kernel
    grep -qs root /etc/group && echo group; ls ~/other 2>/dev/null
    echo 'int main() { return 7; }' >a.c && cc a.c; ./a.out; echo $?)sh";
  world.prepare("cat /proc/sys/kernel/random/boot_id >boot");
  REQUIRE(world.outside(script + "; rm a.out").out ==
          cat(user, "\nshown\nsame kernel\ngroup\n", world.path("home/other"), "\n7\n"));
  const std::string only_inside = R"sh(
    ls /sys/class/net; ls /dev | grep 'vd\|vport\|fuse\|mem'; touch /usr/x /etc/x 2>&1 | grep -c Read-only
    awk '/MemTotal/ { print ($2 > 300 * 1024 && $2 < 500 * 1024) }' /proc/meminfo
    for file in /sys/fs/cgroup/*/memory.max; do (echo max >$file) 2>/dev/null; done; head -c 330M /dev/zero | tail)sh";
  const char* policy = "limits.memory = '300MiB'\n[filesystem]\ndeny_read = ['/etc/group']\nallow_read = ['~/tools']";
  const Outcome outcome = Process(world.in_vm(script + only_inside, policy)).finish();
  CAPTURE(outcome.err);
  CHECK(outcome.out == cat(user, "\nshown\n7\nlo\n2\n1\n"));
  CHECK_THAT(outcome.err, has("limits.memory"));
  CHECK(world.outside("./a.out").status == 7);
}

TEST_CASE("a microVM runs on a given root file system, and says when it is emulated") {
  NEEDS_QEMU();
  VmWorld world;
  SKIP_UNLESS(world.outside("[ ! -w /dev/kvm ]").status == 0, "this user may open /dev/kvm");
  world.prepare("mkdir ../outside/root; cp --parents /bin/ls $(ldd /bin/ls | grep -o '/[^ ]*') ../outside/root");
  const auto list = [&] {
    return world.policyc({"run", "--engine", "microvm", "--rootfs", "../outside/root", "--", "/bin/ls", "/bin"});
  };
  world.environment["POLICYC_VM_ACCEL"] = "kvm";
  CHECK_THAT(list().err, has("nothing was run: POLICYC_VM_ACCEL is kvm"));
  world.environment.erase("POLICYC_VM_ACCEL");
  const Outcome outcome = list();
  CHECK(outcome.out == "ls\n");
  CHECK_THAT(outcome.err, has("the VM is emulated"));
}

TEST_CASE("a microVM that dies, hangs or loses its file server leaves the workspace as it was") {
  NEEDS_QEMU();
  const auto [victim, number, reason] = GENERATE(table<const char*, int, const char*>(
      {{"qemu", SIGKILL, "ended before"}, {"policyc", SIGKILL, "ended before"}, {"qemu", SIGSTOP, "the VM hung"}}));
  const VmWorld world;
  world.write("ws/file", "old\n");
  Process run(world.in_vm("echo new >file; echo changed; sleep 600"));
  REQUIRE(run.wait_for_output("changed"));
  kill(world.child_of(run, victim), number);
  if (number == SIGSTOP) run.wait_for_output(reason);  // It gives up after a minute, as `finish` would.
  const Outcome outcome = run.finish();
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has(reason) && has("the workspace is as it was"));
  CHECK(world.read("ws/file") == "old\n");
}

TEST_CASE("a guest's kernel that panics is reported with its console") {
  NEEDS_QEMU();
  const VmWorld world;
  REQUIRE(Process(world.in_vm("true")).finish().status == 0);
  world.prepare("for file in ~/.local/state/policyc/vm/*.modules; do echo damaged >$file; done");
  const Outcome outcome = Process(world.in_vm("touch ran")).finish();
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("nothing was run") && has("Unable to mount root"));
  CHECK_FALSE(world.exists("ws/ran"));
}

TEST_CASE("QEMU is confined, and it and the file server die with policyc") {
  NEEDS_QEMU();
  const VmWorld world;
  Process run(world.in_vm("echo started; sleep 600"));
  REQUIRE(run.wait_for_output("started"));
  const pid_t qemu = world.child_of(run, "qemu");
  const pid_t server = world.child_of(run, "policyc");
  CHECK(world
            .outside(cat("cd /proc/", qemu,
                         "; grep -c 'NoNewPrivs:.1\\|Seccomp:.2\\|CapEff:.0*$' status; wc -c <environ; "
                         "[ $(readlink ns/net) = $(readlink /proc/self/ns/net) ] || echo apart"))
            .out == "3\n0\napart\n");
  kill(run.pid(), SIGKILL);
  run.finish();
  CHECK(world
            .outside(cat("for _ in {1..200}; do ps -o stat= -p ", qemu, ',', server,
                         " | grep -qv Z || exit 0; sleep 0.05; done; false"))
            .status == 0);
  CHECK(world.outside("ls -A ~/.local/state/policyc/vm | sed 's/.*[.]//'").out == "modules\nqemu\nvmlinux\n");
}

}  // namespace
}  // namespace policyc::test
