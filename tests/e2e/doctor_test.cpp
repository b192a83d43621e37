#include <nlohmann/json.hpp>

#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("doctor names the engine and the guarantees where a run works") {
  const World world(GENERATE(from_range(test_users())));
  REQUIRE(world.inside("true").status == 0);

  const Outcome text = world.policyc({"doctor"});
  CHECK(text.status == 0);
  CHECK_THAT(text.out, has("Landlock: ABI ") && has("holds    only allowed hosts are reachable") && !has("missing"));

  const nlohmann::json report = nlohmann::json::parse(world.policyc({"doctor", "--json"}).out);
  CHECK(report.at("engine") == "full");
  CHECK(report.at("landlock_abi") > 0);
  REQUIRE_FALSE(report.at("guarantees").empty());
  for (const nlohmann::json& guarantee : report.at("guarantees")) CHECK(guarantee.at("holds") == true);
}

TEST_CASE("doctor says what is missing where a run is refused") {
  const World world(GENERATE(from_range(test_users())));
  // The limit belongs to the test's own user namespace.
  const std::string without_namespaces =
      R"(unshare --map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"' - policyc )";
  REQUIRE(world.outside(without_namespaces + "run -- touch ran").status == 125);
  CHECK_FALSE(world.exists("ws/ran"));

  const Outcome text = world.outside(without_namespaces + "doctor");
  CHECK(text.status == 1);
  CHECK_THAT(text.out, has("missing") && has("namespace") && has("to fix it: ") && !has("holds"));

  const Outcome json = world.outside(without_namespaces + "doctor --json");
  CHECK(json.status == 1);
  CHECK(nlohmann::json::parse(json.out).at("engine").is_null());
}

}  // namespace policyc::test
