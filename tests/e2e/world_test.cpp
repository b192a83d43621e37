// The harness itself: a test runs as its user, on a network of its own.
#include "tests/support/world.h"

#include "tests/support/catch.h"

namespace policyc::test {

TEST_CASE("tests run as the chosen user with only loopback") {
  const uid_t user = GENERATE(from_range(test_users()));
  const World world(user);
  CHECK(world.outside("id -u").out == std::to_string(user) + "\n");
  CHECK(world.outside("tail -n +2 /proc/net/route").out.empty());
}

}  // namespace policyc::test
