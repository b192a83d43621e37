#include "base/file_view.h"

#include <unistd.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {

TEST_CASE("a path that grows too long for the kernel still resolves once it is short again") {
  const Scratch scratch;
  REQUIRE(symlink("target", scratch.path("link").c_str()) == 0);
  std::string down;
  std::string up;
  for (int level = 0; level < 5000; ++level) {
    down += "/absent";
    up += "/..";
  }
  const std::string start = resolve_path(disk(), scratch.path()).path;
  CHECK(resolve_path(disk(), start + down).path == start + down);
  CHECK(resolve_path(disk(), cat(start, down, up, "/link")).path == start + "/target");
}

}  // namespace policyc::test
