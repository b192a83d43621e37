// The rule for /tmp: new entries, and those that the workspace's commands made.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("a command can make entries in /tmp and later ones can change them") {
  const World world(GENERATE(from_range(test_users())));
  const Outcome outcome = world.with_own_tmp(R"(set -e; ls -A /tmp >before
    policyc run -c 'echo 1 >/tmp/a; mkdir -p /tmp/d/e; ln -s a /tmp/l; ln /tmp/a /tmp/h; mv /tmp/d/e /tmp/e; mkfifo /tmp/f'
    policyc explain write /tmp/a | head -c 5
    policyc run -c 'echo 2 >>/tmp/a; sed -i s/1/3/ /tmp/a; chmod 600 /tmp/a; cat /tmp/a; touch /tmp/e/x; rm -r /tmp/?'
    policyc run -- env -u TMPDIR python3 -c 'import tempfile; tempfile.TemporaryFile(); print(tempfile.gettempdir())'
    ls -A /tmp | diff before -)");
  CHECK(outcome.err == "");
  CHECK(outcome.out == "allow3\n2\n/tmp\n");
}

TEST_CASE("other entries in /tmp stay read-only") {
  NEEDS_LISTENER("/tmp is private");
  const World world(GENERATE(from_range(test_users())));
  const std::string attempt =
      GENERATE("echo 2 >/tmp/theirs", "rm -f /tmp/theirs", "mv /tmp/theirs /tmp/mine", "ln /tmp/theirs /tmp/mine",
               "touch /tmp/mine; mv /tmp/mine /tmp/theirs", "touch /tmp/folder/x", "chmod 0 /tmp/theirs",
               "mkdir /tmp/tmux-1000", "mkdir /tmp/claude-0");
  const Outcome outcome = world.with_own_tmp(cat("echo 1 >/tmp/theirs; mkdir /tmp/folder; policyc run -c ",
                                                 shell_word(attempt), " || cat /tmp/theirs; ", attempt));
  CHECK(outcome.out == "1\n");
  CHECK_THAT(outcome.err, has("policyc: denied write to /tmp/"));
  CHECK(outcome.status == 0);
}

TEST_CASE("an entry of /tmp is no longer the workspace's once another program has replaced it") {
  NEEDS_LISTENER("/tmp is private");
  const World world;
  const Outcome outcome = world.with_own_tmp(R"(policyc run -- touch /tmp/a /tmp/b; rm /tmp/a; sleep 0.02; touch /tmp/a
    policyc run -- rm /tmp/a || echo replaced
    cd ../outside; policyc run -- rm /tmp/b || echo elsewhere)");
  CHECK(outcome.out == "replaced\nelsewhere\n");
}

TEST_CASE("many commands can make and use entries in /tmp at once") {
  NEEDS_LISTENER("/tmp is private");
  const World world;
  const Outcome outcome = world.with_own_tmp(R"(for i in 1 2 3 4; do
    policyc run -c 'for n in $(seq 200); do echo x >>/tmp/$n; done' & done; wait; cat /tmp/[0-9]* | wc -l)");
  CHECK(outcome.err == "");
  CHECK(outcome.out == "800\n");
}

TEST_CASE("a lock file in /tmp stays the workspace's while several processes make and remove it") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/contend.py", R"(import contextlib, os
for _ in range(3):
    if os.fork(): continue
    for _ in range(2000):
        with contextlib.suppress(OSError): os.close(os.open("/tmp/lock", os.O_RDWR | os.O_CREAT))
        with contextlib.suppress(OSError): os.unlink("/tmp/lock")
    os._exit(0)
for _ in range(3): os.wait()
open("/tmp/lock", "w")
print("usable"))");
  const Outcome outcome = world.with_own_tmp("policyc run -- python3 contend.py");
  INFO(outcome.err);
  CHECK(outcome.out == "usable\n");
}

}  // namespace policyc::test
