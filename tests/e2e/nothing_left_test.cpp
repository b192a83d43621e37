// A run puts nothing of its own in the workspace, however it ends and whatever runs beside it.
#include <csignal>
#include <deque>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kSmallRepository =
    "git init -q; mkdir src; echo a >src/a; git add -A; git commit -qm a; touch new";

}  // namespace

TEST_CASE("listings and git status are the same before and during a run and after SIGKILL") {
  NEEDS_LISTENER("placeholders stand in the workspace during a run");
  const World world(GENERATE(from_range(test_users())));
  world.prepare(kSmallRepository);
  const std::string look = "ls -AR; git --no-optional-locks status --short --ignored";
  const std::string before = world.outside(look).out;
  REQUIRE_THAT(before, has("?? new"));

  Process run(world.launch({"policyc", "run", "-c", look + "; echo waiting; sleep 300"}));
  REQUIRE(run.wait_for_output("waiting"));
  CHECK(world.outside(look).out == before);
  kill(run.pid(), SIGKILL);
  CHECK(run.finish().out == before + "waiting\n");
  CHECK(world.outside(look).out == before);
  CHECK(world.inside(look).out == before);
}

TEST_CASE("six runs start at once and the end of one lifts no other's guard") {
  const World world;
  world.prepare(kSmallRepository);
  const std::string script = R"(echo waiting; until [ -e ../outside/go$0 ]; do sleep 0.02; done
    for f in .mcp.json .git/hooks/pre-commit made$0; do (: >$f) 2>/dev/null && echo $f; done)";
  std::deque<Process> runs;
  for (int n = 0; n < 6; ++n) runs.emplace_back(world.launch({"policyc", "run", "--", "bash", "-c", script, cat(n)}));
  for (Process& run : runs) REQUIRE(run.wait_for_output("waiting"));
  for (int n = 0; n < 6; ++n) {
    world.write(cat("outside/go", n), "");
    CHECK(runs.at(n).finish().out == cat("waiting\nmade", n, '\n'));
  }
  CHECK(Process(world.launch({"bash", "-c", script, "0"})).finish().out ==
        "waiting\n.mcp.json\n.git/hooks/pre-commit\nmade0\n");
}

}  // namespace policyc::test
