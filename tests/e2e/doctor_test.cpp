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

TEST_CASE("the fix names the installed AppArmor profile only where AppArmor restricts user namespaces") {
  const World world(ordinary_user());
  const std::string profile = world.write("share/policyc/apparmor/policyc", "");
  // Both settings are changed only in the test's own namespaces.
  const auto with_setting = [&](const std::string& value, const std::string& arguments) {
    return world.outside(
        "unshare --map-root-user --mount sh -ec 'echo 0 > /proc/sys/user/max_user_namespaces; "
        "mount -t tmpfs none /proc/sys/kernel; echo " +
        value + " > /proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec policyc " + arguments + "' 2>&1");
  };
  for (const char* arguments : {"doctor", "run -- true"}) {
    CHECK_THAT(with_setting("1", arguments).out, has("sudo install -m 644 " + profile + " /etc/apparmor.d/"));
    CHECK_THAT(with_setting("0", arguments).out, has("user.max_user_namespaces") && !has("AppArmor"));
  }
}

}  // namespace policyc::test
