#include "tests/bench/benchmarks.h"
#include "tests/bench/timing.h"

namespace policyc::test {

void bench_startup(size_t rounds) {
  const ScratchProject project;
  const std::vector<Contender> contenders = {
      {"no sandbox", {"true"}},
      {"policyc run", {build_path("policyc"), "run", "--", "true"}},
      {"bwrap --unshare-all",
       {"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"}},
  };
  print_comparison("true", contenders, contenders.size() - 1, rounds);
}

}  // namespace policyc::test
