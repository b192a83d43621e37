#include <cstdio>

#include "base/error.h"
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

void bench_engines(size_t rounds) {
  const ScratchProject project;
  std::vector<Contender> contenders;
  for (const char* engine : {"full", "supervisor", "namespaces", "container", "gvisor", "microvm", "firecracker"}) {
    Contender contender{engine, {build_path("policyc"), "run", "--engine", engine, "--", "true"}};
    try {
      milliseconds_to_run(contender);  // This also prepares a VM's kernel.
      contenders.push_back(std::move(contender));
    } catch (const Error&) {
      std::printf("%s cannot run here\n", engine);
    }
  }
  if (!contenders.empty()) print_comparison("true, by engine", contenders, 0, rounds);
}

}  // namespace policyc::test
