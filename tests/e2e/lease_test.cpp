// A write lease makes others' attempts to read a file fail or wait. What the file names must stay protected.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/container.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// Runs the words that follow it while it holds a lease on git's config.
constexpr const char* kUnderLease = R"(python3 -c '
import fcntl, os, signal, subprocess, sys
signal.signal(signal.SIGIO, signal.SIG_IGN)
fcntl.fcntl(os.open(".git/config", os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_WRLCK)
sys.exit(subprocess.call(sys.argv[1:]))' )";
constexpr const char* kNoLeases = "this file system has no leases";

}  // namespace

TEST_CASE("a command cannot keep a file from being read by taking a lease", "[once]") {
  const World world(GENERATE(from_range(test_users())));
  const std::string engine = GENERATE("full", "supervisor", "namespaces");
  NEEDS_NAMED_ENGINE(engine);
  world.prepare("git init -q");
  const std::string script = cat(kUnderLease, "echo held");
  SKIP_UNLESS(world.outside(script).out == "held\n", kNoLeases);
  const Outcome outcome = world.inside(script, {"--engine", engine});
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, has("PermissionError"));
}

TEST_CASE("no run starts while a lease keeps it from reading where git's hooks are") {
  const World world;
  world.prepare("git init -q; git config core.hooksPath tools; mkdir tools");
  SKIP_UNLESS(world.outside(cat(kUnderLease, "true")).status == 0, kNoLeases);
  const Outcome outcome = world.outside(cat(kUnderLease, "policyc run -- touch tools/pre-commit"));
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has(".git/config: another program holds a lease on it"));
  CHECK(!world.exists("ws/tools/pre-commit"));
}

}  // namespace policyc::test
