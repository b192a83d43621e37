// What a run leaves on the host, and what the host does during a run.
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("a credential store that the host creates during a run is unreadable") {
  const World world(GENERATE(from_range(test_users())));
  Process run(world.launch(
      {"policyc", "run", "-c", "echo ready; until test -e go; do sleep 0.02; done; cat ~/.aws/key ~/.netrc"}));
  REQUIRE(run.wait_for_output("ready"));
  world.prepare("mkdir ~/.aws; echo secret | tee ~/.aws/key ~/.netrc; touch go");
  CHECK(run.finish().out == "ready\n");
  CHECK(world.outside("cat ~/.aws/key ~/.netrc").out == "secret\nsecret\n");
}

TEST_CASE("root leaves no set-id program and cannot give the workspace away") {
  SKIP_UNLESS(getuid() == 0, "needs root");
  const World world(0);
  const std::string attempt = GENERATE("touch t; chmod 4755 t; test -u t", "chown 1234 .",
                                       R"(python3 -c 'import os; os.open("t", os.O_CREAT, 0o4755)'; test -u t)");
  const int status = world.inside(attempt).status;
  if (!lacks_listener() || !attempt.starts_with("chown")) CHECK(status != 0);  // Otherwise it is undone after the run.
  CHECK(world.outside("stat -c %u .").out == "0\n");
  CHECK(world.outside("rm -f t; " + attempt).status == 0);
}

TEST_CASE("a workspace in /dev/shm is protected like any other") {
  NEEDS_FULL_ENGINE("the test cannot mount its own /dev/shm");
  const World world;
  const Outcome outcome =
      world.outside(R"(unshare -Urm bash -c 'mount -t tmpfs none /dev/shm; mkdir /dev/shm/w; cd /dev/shm/w
    policyc run -c "touch made ../other >/dev/null && ! touch .mcp.json" && ls -A . ..')");
  CHECK(outcome.out == ".:\nmade\n\n..:\nw\n");
}

TEST_CASE("a command that stops and continues itself does not leave policyc stopped") {
  const World world;
  CHECK(world.outside("set -m; policyc run -c '(sleep 0.2; kill -CONT $$) & kill -TSTP $$; wait'").status == 0);
}

}  // namespace policyc::test
