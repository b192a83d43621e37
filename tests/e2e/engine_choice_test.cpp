// Which engine `auto` takes when a feature is really missing.
#include <sys/syscall.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

std::string with_listener_taken(const std::string& script) {
  return cat("python3 -c ",
             shell_word(cat(R"(
import ctypes, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
libc.prctl(38, 1, 0, 0, 0)
assert libc.syscall()",
                            SYS_seccomp, R"(, 1, 8, struct.pack('HP', 1, ctypes.addressof(allow))) >= 0
sys.exit(subprocess.call(['sh', '-c', sys.argv[1]])))")),
             ' ', shell_word(script));
}

std::string with_no_user_namespaces(const std::string& script) {
  return "unshare -Ur sh -c " + shell_word("echo 0 >/proc/sys/user/max_user_namespaces; " + script);
}

TEST_CASE("auto takes the engine that the host can run, and refuses when there is none", "[once]") {
  NEEDS_FULL_ENGINE("the test cannot make one to take them away in");
  NEEDS_LISTENER("the test cannot take it");
  SKIP_UNLESS(have_program("python3"), "python3 is not installed");
  const World world;
  // Only a PID namespace has process 1 as the parent, and only a supervisor can name a refused call.
  const std::string run = "policyc run -c 'touch ran; test $PPID = 1 && echo private; unshare -U true'";
  const auto traits = [&](const std::string& script) {
    const Outcome outcome = world.outside(script);
    return cat(outcome.out, outcome.err.find("policyc: denied") == std::string::npos ? "" : "supervised\n");
  };

  const Outcome neither = world.outside(with_no_user_namespaces(with_listener_taken(run)));
  CHECK(neither.status == 125);
  CHECK_THAT(neither.err, has("missing: user namespaces") && has("missing: seccomp listener"));
  CHECK_FALSE(world.exists("ws/ran"));

  CHECK(traits(run) == "private\nsupervised\n");
  CHECK(traits(with_no_user_namespaces(run)) == "supervised\n");
  CHECK(traits(with_listener_taken(run)) == "private\n");
  const Outcome named = world.outside(with_listener_taken("policyc run --engine full -- true"));
  CHECK(named.status == 125);
  CHECK_THAT(named.err, has("missing: seccomp listener"));
}

TEST_CASE("an unknown engine is refused with the names of the others", "[once]") {
  const Outcome outcome = World().policyc({"run", "--engine", "jail", "--", "true"});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("auto, full, supervisor, namespaces, container, gvisor, microvm and firecracker"));
}

}  // namespace
}  // namespace policyc::test
