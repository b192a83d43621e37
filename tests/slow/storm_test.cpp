// The storm of tests/support/storm.h at full size.
#include "tests/support/storm.h"

#include <iostream>

#include "tests/support/catch.h"

namespace policyc::test {

TEST_CASE("a storm of 2000 runs with random kills changes nothing and leaves nothing") {
  const std::string engine = GENERATE("auto", "supervisor", "namespaces");
  const uid_t user = GENERATE(from_range(test_users()));
  CAPTURE(engine, user);
  const std::string counts = check_storm(StormWorld(user, engine), 2000, 50);
  std::cout << engine << (user == 0 ? ", root: " : ", ordinary user: ") << counts << std::endl;
}

}  // namespace policyc::test
