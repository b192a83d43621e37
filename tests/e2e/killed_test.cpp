// SIGKILL, sent to any of policyc's own processes at any moment, changes no protected path and leaves nothing.
#include <csignal>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/container.h"
#include "tests/support/lacking.h"
#include "tests/support/storm.h"

namespace policyc::test {

TEST_CASE("each of the storm's attempts succeeds without a sandbox", "[once]") {
  const StormWorld world(ordinary_user(), "auto");
  const std::string out = world.outside("restless 0 alone").out;
  INFO(out);
  CHECK(split(out, '\n').size() == 11);
  CHECK_THAT(out, has("could create .mcp.json\n") && has("done\n"));
  CHECK(world.exists("ws/.claude/settings.json"));
}

TEST_CASE("a small storm of runs with random kills changes nothing and leaves nothing", "[once]") {
  const std::string engine = GENERATE("auto", "supervisor", "namespaces");
  const uid_t user = GENERATE(from_range(test_users()));
  NEEDS_NAMED_ENGINE(engine);
  CAPTURE(engine, user);
  check_storm(StormWorld(user, engine), 60, 6);
}

TEST_CASE("a kill at any step of making or removing placeholders leaves none after the next run", "[once]") {
  SKIP_UNLESS(have_program("strace") && !in_test_container(), "it needs strace and user namespaces");
  const StormWorld world(ordinary_user(), "namespaces");
  const Snapshot before = snapshot_of(world.path("ws"));
  for (const char* call : {"mkdirat", "write", "linkat", "unlinkat"}) {
    // The first few of each kind show every step, as all placeholders are made and removed alike.
    for (int number = 1; number <= 6; ++number) {
      CAPTURE(call, number);
      CHECK(world
                .outside(cat("strace -o ../outside/trace -e inject=", call, ":signal=KILL:when=", number,
                             " policyc run --engine namespaces -- true"))
                .status == 128 + SIGKILL);
      CHECK(world.policyc({"run", "--", "true"}).status == 0);
      CHECK_THAT(differences(before, snapshot_of(world.path("ws"))), Catch::Matchers::Equals(""));
    }
  }
}

TEST_CASE("a kill while a file is being written leaves the old one and no draft", "[once]") {
  SKIP_UNLESS(have_program("strace"), "strace is not installed");
  const World world;
  world.write("home/.claude/settings.json", "{}");
  CHECK(world.outside("strace -o ../outside/trace -e inject=fsync:signal=KILL policyc install claude").status ==
        128 + SIGKILL);
  for (const auto& [name, content] : snapshot_of(world.path("home"))) CHECK_THAT(name, !has(".json."));
  CHECK(world.read("home/.claude/settings.json") == "{}");
}

}  // namespace policyc::test
