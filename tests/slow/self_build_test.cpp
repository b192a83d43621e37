// policyc's own build, as a large workload under the default policy.
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("policyc builds itself and passes its unit tests under the default policy") {
  const uid_t user = GENERATE(from_range(test_users()));
  const World world(user);
  // Copied as the caller, since the user may be unable to enter the checkout. The sandbox has no network, so the
  // pinned source archives go along.
  Launch copy = world.launch({"bash", "-c",
                              R"(set -eo pipefail
    { git -c safe.directory="$PWD" ls-files -z; printf '.cache/sources\0'; } | tar -c --null -T - | tar -x -C "$1"
    chown -R --reference="$1" "$1")",
                              "copy", world.path("ws")});
  copy.folder = source_path("");
  copy.user = getuid();
  REQUIRE(Process(copy).finish().status == 0);
  world.prepare("git init -q");

  const Outcome outcome = world.inside(R"sh(set -e
    cmake -S . -B build -G Ninja
    cmake --build build --parallel "$(nproc)" --target policyc unit_tests
    build/unit_tests
    git add -A && git commit -q -m 'Import the sources')sh");
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, has("All tests passed"));
  CHECK_THAT(outcome.err, !has("policyc: denied"));
  CHECK(world.exists("ws/build/policyc"));
}

}  // namespace policyc::test
