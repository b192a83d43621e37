#include <nlohmann/json.hpp>

#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("doctor names the engine and the guarantees where a run works") {
  const World world(GENERATE(from_range(test_users())));
  REQUIRE(world.inside("true").status == 0);

  const Outcome text = world.policyc({"doctor"});
  CHECK(text.status == 0);
  CHECK_THAT(text.out, has("Landlock: ABI ") && has("holds    only allowed hosts are reachable"));

  const nlohmann::json report = nlohmann::json::parse(world.policyc({"doctor", "--json"}).out);
  CHECK(report.at("engine") == (lacks_user_namespaces() ? "supervisor" : "full"));
  CHECK(report.at("landlock_abi") > 0);
  REQUIRE_FALSE(report.at("guarantees").empty());
  for (const nlohmann::json& guarantee : report.at("guarantees")) CHECK(guarantee.at("holds") == true);
}

TEST_CASE("without user namespaces doctor says so and auto picks the supervisor engine") {
  NEEDS_FULL_ENGINE("the test cannot make one to take them away in");
  const World world(GENERATE(from_range(test_users())));
  // The limit belongs to the test's own user namespace.
  const std::string without_namespaces =
      R"(unshare --map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"' - policyc )";
  REQUIRE(world.outside(without_namespaces + "run --engine full -- touch ran").status == 125);
  CHECK_FALSE(world.exists("ws/ran"));
  CHECK(world.outside(without_namespaces + "run -c 'touch ran && ! touch .mcp.json'").status == 0);

  CHECK_THAT(world.outside(without_namespaces + "doctor").out, has("missing  user namespaces") && has("to fix it: "));
  CHECK(nlohmann::json::parse(world.outside(without_namespaces + "doctor --json").out).at("engine") == "supervisor");
}

TEST_CASE("the fix names the installed AppArmor profile only where AppArmor restricts user namespaces") {
  NEEDS_FULL_ENGINE("the test cannot make one to take them away in");
  const World world(ordinary_user());
  const std::string profile = world.write("share/policyc/apparmor/policyc", "");
  // Both settings are changed only in the test's own namespaces.
  const auto with_setting = [&](const std::string& value, const std::string& arguments) {
    return world.outside(
        "unshare --map-root-user --mount sh -ec 'echo 0 > /proc/sys/user/max_user_namespaces; "
        "mount -t tmpfs none /proc/sys/kernel; echo " +
        value + " > /proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec policyc " + arguments + "' 2>&1");
  };
  for (const char* arguments : {"doctor", "run --engine full -- true"}) {
    CHECK_THAT(with_setting("1", arguments).out, has("sudo install -m 644 " + profile + " /etc/apparmor.d/"));
    CHECK_THAT(with_setting("0", arguments).out, has("user.max_user_namespaces") && !has("AppArmor"));
  }
}

}  // namespace policyc::test
