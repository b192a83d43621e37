// `true` in each sandbox, and on each of policyc's engines.
#include <cstdio>

#include "base/error.h"
#include "tests/bench/arena.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/options.h"
#include "tests/bench/targets.h"
#include "tests/bench/timing.h"

namespace policyc::test {

void bench_startup(size_t rounds) {
  const Arena arena;
  std::vector<Contender> contenders = arena.contenders(Rules::kNoNetwork, arena.project(), {"true"});
  const std::string with_host = ", one host";
  for (Contender& contender : arena.contenders(Rules::kOneHost, arena.project(), {"true"})) {
    if (contender.name == kNoSandbox) continue;
    contender.name += with_host;
    contenders.push_back(std::move(contender));
  }
  const Comparison result = print_comparison("true", contenders, 1, rounds, 10);
  record_at_most("start-up: policyc over landstrip", result.ratio(kPolicyc, kLandstrip), 1);
  record_at_least("start-up: Codex over policyc", result.ratio(kCodex, kPolicyc), 10);
  record_at_least("start-up: sandbox-runtime over policyc", result.ratio(kSandboxRuntime, kPolicyc), 50);
  record_at_most("start-up: one allowed host over none", result.ratio(kPolicyc + with_host, kPolicyc), 1.25);
}

void bench_engines(size_t rounds) {
  const ScratchProject project;
  std::vector<Contender> contenders;
  for (const char* engine : {"full", "supervisor", "namespaces", "container", "gvisor", "microvm", "firecracker"}) {
    Contender contender{engine, {measured_policyc(), "run", "--engine", engine, "--", "true"}};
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
