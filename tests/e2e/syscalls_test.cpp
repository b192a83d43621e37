// Refused system calls, and the policy's lines that deny or allow one.
#include <sys/syscall.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// A shell command that runs one Python statement, and prints "done" or the name of the errno.
std::string syscall_attempt(std::string_view statement) {
  return "python3 -c " + shell_word(cat(R"(
import ctypes, errno, fcntl, os, socket, struct, termios
libc = ctypes.CDLL(None, use_errno=True)
def call(*words):
    if libc.syscall(*(ctypes.c_long(w) if isinstance(w, int) else w for w in words)) < 0:
        raise OSError(ctypes.get_errno(), "")
try:
    )",
                                        statement, R"(
    print("done")
except OSError as error:
    print(errno.errorcode[error.errno]))"));
}

struct RefusedAttempt {
  std::string name;
  std::string error;
  std::string statement;
};

std::vector<RefusedAttempt> refused_attempts() {
  return {
      {"unshare(new namespace)", "EPERM", cat("call(", SYS_unshare, ", 0x10000000)")},
      // The process's own keyring, which ends with it.
      {"add_key", "EPERM", cat("call(", SYS_add_key, ", b'user', b'test', b'x', 1, -2)")},
      // In a group of its own, so that the attempt with no sandbox slows nothing else.
      {"setpriority(own process group)", "EPERM",
       "os.getpgrp() == os.getpid() or os.setpgid(0, 0); os.setpriority(os.PRIO_PGRP, 0, 19)"},
      {"ioprio_set(own process group)", "EPERM",
       cat("os.getpgrp() == os.getpid() or os.setpgid(0, 0); call(", SYS_ioprio_set, ", 2, 0, 3 << 13)")},
      {"socket(AF_NETLINK)", "EPROTONOSUPPORT", "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16)"},
      {"sendto(MSG_FASTOPEN)", "ENOTSUP",
       "server = socket.create_server(('127.0.0.1', 0)); "
       "socket.socket().sendto(b'x', socket.MSG_FASTOPEN, server.getsockname())"},
      {"ioctl(TIOCSETD)", "EPERM", "fcntl.ioctl(os.openpty()[1], termios.TIOCSETD, struct.pack('i', 0))"},
      {"ioctl(TIOCSETD)", "EPERM",
       cat("call(", SYS_ioctl, ", os.openpty()[1], 1 << 32 | termios.TIOCSETD, struct.pack('i', 0))")},
      {"seccomp(NEW_LISTENER)", "EPERM",
       cat("allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000)); call(", SYS_prctl,
           ", 38, 1, 0, 0, 0); call(", SYS_seccomp, ", 1, 8, struct.pack('HP', 1, ctypes.addressof(allow)))")},
  };
}

}  // namespace

TEST_CASE("a refused system call fails and is named") {
  const World world(GENERATE(from_range(test_users())));
  const RefusedAttempt attempt = GENERATE(from_range(refused_attempts()));
  CAPTURE(attempt.statement);
  SKIP_UNLESS(world.outside(syscall_attempt(attempt.statement)).out == "done\n",
              cat("this machine refuses ", attempt.name, " itself"));

  const Outcome outcome = world.inside(syscall_attempt(attempt.statement), {"--report", world.path("outside/report")});
  CHECK(outcome.out == attempt.error + "\n");
  if (lacks_listener()) return;  // The errno is all there is.
  CHECK_THAT(outcome.err, has("policyc: denied") && has(attempt.name));
  CHECK_THAT(world.read("outside/report"), has("\"syscall\"") && has(attempt.name));
}

TEST_CASE("a system call that programs can do without is silently absent") {
  const World world(GENERATE(from_range(test_users())));
  const std::string statement = GENERATE(cat("call(", SYS_io_uring_setup, ", 1, ctypes.create_string_buffer(120))"),
                                         cat("call(", SYS_clone3, ", 0, 0)"));
  SKIP_UNLESS(world.outside(syscall_attempt(statement)).out != "ENOSYS\n", "this machine lacks the call itself");

  const Outcome outcome = world.inside(syscall_attempt(statement));
  CHECK(outcome.out == "ENOSYS\n");
  CHECK(outcome.err.empty());
}

TEST_CASE("a policy can deny a system call and the report cites its line") {
  const World world(GENERATE(from_range(test_users())));
  const std::string attempt = syscall_attempt("os.memfd_create('test')");
  REQUIRE(world.inside(attempt).out == "done\n");

  world.write("ws/policyc.toml", "[syscalls]\ndeny = [\"memfd_create\"]\n");
  const Outcome outcome = world.inside(attempt);
  CHECK(outcome.out == "EPERM\n");
  if (!lacks_listener()) CHECK_THAT(outcome.err, has(R"(syscalls.deny = ["memfd_create"])") && has("policyc.toml:2"));
}

TEST_CASE("denying a system call that start-up uses does not hang the run") {
  const World world;
  const std::string name = GENERATE("sendmsg", "write", "read", "close", "futex", "prctl", "rt_sigprocmask");
  world.write("ws/policyc.toml", cat("[syscalls]\ndeny = [\"", name, "\"]\n"));
  CAPTURE(name);
  const Outcome outcome = world.outside("timeout -s KILL 60 policyc run -- policyc --version");
  CHECK(outcome.status != 137);
}

TEST_CASE("the line that a refusal suggests lifts it") {
  const World world(GENERATE(from_range(test_users())));
  constexpr int kUserModeOnly = 1;
  const std::string attempt = syscall_attempt(cat("call(", SYS_userfaultfd, ", ", kUserModeOnly, ")"));
  SKIP_UNLESS(world.outside(attempt).out == "done\n", "this machine has no userfaultfd");

  const std::string line = R"(syscalls.allow = ["userfaultfd"])";
  const Outcome refused = world.inside(attempt);
  CHECK(refused.out == "EPERM\n");
  if (!lacks_listener()) CHECK_THAT(refused.err, has(line));
  CHECK(world.inside(attempt, {"--policy", world.write("outside/policy.toml", line)}).out == "done\n");
}

TEST_CASE("a command can limit its own processes but not the supervisor") {
  const World world(GENERATE(from_range(test_users())));
  CHECK(world.inside("prlimit --pid $$ --nofile=50:50 && ulimit -n").out == "50\n");
  const Outcome outcome = world.inside(
      "for t in $(ls /proc/$PPID/task) $PPID; do prlimit --pid $t --nofile=3:3 && echo set; done; touch new");
  CHECK(outcome.out.empty());
  if (!lacks_listener()) CHECK_THAT(outcome.err, has("prlimit64(supervisor)"));
  CHECK(world.exists("ws/new"));
}

TEST_CASE("Landlock is quietly unsupported inside until a policy allows it") {
  const World world(GENERATE(from_range(test_users())));
  const std::string attempt = syscall_attempt(cat("call(", SYS_landlock_create_ruleset, ", 0, 0, 1)"));
  REQUIRE(world.outside(attempt).out == "done\n");
  const Outcome outcome = world.inside(attempt);
  CHECK(outcome.out == "ENOTSUP\n");
  CHECK(outcome.err.empty());
  const std::string policy = world.write("outside/policy.toml", R"(syscalls.allow = ["landlock_create_ruleset"])");
  CHECK(world.inside(attempt, {"--policy", policy}).out == "done\n");
}

}  // namespace policyc::test
