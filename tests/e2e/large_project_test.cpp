// A large project's searches are remembered between runs. That must not show, except in the time that a run takes.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/container.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kLargeProject = R"(
  git init -q; mkdir -p node_modules/p{1..300}/lib apps/a{1..300}/src
  echo secret > node_modules/p1/lib/.env; sleep 0.05
)";
constexpr const char* kMemoFolder = "home/.local/state/policyc/agents/memos";

}  // namespace

TEST_CASE("what appears between two runs in a large project is hidden and protected", "[once]") {
  const World world(GENERATE(from_range(test_users())));
  const std::string engine = GENERATE("full", "supervisor", "namespaces");
  NEEDS_NAMED_ENGINE(engine);
  const std::vector<std::string> flags = {"--deny-read", "**/.env", "--engine", engine};
  CAPTURE(flags);
  world.prepare(kLargeProject);
  const std::string script = "cat node_modules/*/lib/.env; echo x >> apps/a9/src/.mcp.json && echo written";
  CHECK(world.inside("cat node_modules/*/lib/.env; echo ran", flags).out == "ran\n");
  SKIP_UNLESS(world.exists(kMemoFolder), "this file system's times are not relied on");

  world.prepare("echo new > node_modules/p200/lib/.env; echo '{}' > apps/a9/src/.mcp.json");
  CHECK(world.inside(script + "; echo ran", flags).out == "ran\n");
  CHECK(world.outside(script).out == "secret\nnew\nwritten\n");
}

TEST_CASE("a command can neither read nor change the memos, even with a writable home") {
  const World world(GENERATE(from_range(test_users())));
  world.prepare(kLargeProject);
  REQUIRE(world.inside("true").status == 0);
  SKIP_UNLESS(world.exists(kMemoFolder), "this file system's times are not relied on");
  const std::string script = cat("m=", world.path(kMemoFolder), R"(
    ls $m > /dev/null && echo listed; touch $m/new && echo made; mv $m $m.old && echo moved; echo ran)");
  CHECK(world.inside(script, {"--allow-write", "~"}).out == "ran\n");
  CHECK(world.outside(script).out == "listed\nmade\nmoved\nran\n");
}

TEST_CASE("clean removes the memos") {
  const World world;
  world.prepare(kLargeProject);
  REQUIRE(world.inside("true").status == 0);
  SKIP_UNLESS(world.exists(kMemoFolder), "this file system's times are not relied on");
  CHECK(world.policyc({"clean"}).status == 0);
  CHECK(!world.exists(kMemoFolder));
}

TEST_CASE("a large project runs where no memo can be saved") {
  const World world;
  world.prepare(kLargeProject);
  const std::string obstacle = GENERATE("ulimit -f 4", "mkdir -p ~/.local/state; chmod 500 ~/.local/state");
  const Outcome outcome =
      world.outside(obstacle + "; policyc run --deny-read '**/.env' -- sh -c 'cat node_modules/p1/lib/.env; echo ran'");
  CHECK(outcome.out == "ran\n");
  CHECK(outcome.status == 0);
  CHECK(!world.exists(kMemoFolder));
}

TEST_CASE("600 writable folders each have their settings protected") {
  const World world;
  world.prepare("mkdir ../outside/d{1..600}");
  std::vector<std::string> flags;
  for (int i = 1; i <= 600; ++i) flags.insert(flags.end(), {"--allow-write", world.path(cat("outside/d", i))});
  const std::string script = "cd ../outside/d600; touch file && echo file; touch .mcp.json && echo settings";
  CHECK(world.inside(script, flags).out == "file\n");
  CHECK(world.outside(script).out == "file\nsettings\n");
}

}  // namespace policyc::test
