#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "tests/bench/benchmarks.h"

namespace policyc::test {
namespace {

struct Benchmark {
  std::string_view name;
  void (*run)(size_t rounds);
  bool only_by_name = false;
};

constexpr Benchmark kBenchmarks[] = {{"startup", bench_startup},
                                     {"hook", bench_hook},
                                     {"sizes", bench_hook_sizes},
                                     {"proxy", bench_proxy},
                                     {"engines", bench_engines, true}};

void run_benchmarks(std::string_view rounds_text, std::string_view only) {
  size_t rounds = 0;
  const auto parsed = std::from_chars(rounds_text.begin(), rounds_text.end(), rounds);
  const bool is_known = only.empty() || std::ranges::count(kBenchmarks, only, &Benchmark::name) > 0;
  if (parsed.ptr != rounds_text.end() || rounds == 0 || !is_known) {
    throw Error("usage: scripts/bench [ROUNDS [startup|hook|sizes|proxy|engines]]");
  }
  utsname system{};
  uname(&system);
  std::printf("Linux %s, %s, %ld cores, uid %u, %zu rounds\n", system.release, system.machine,
              sysconf(_SC_NPROCESSORS_ONLN), getuid(), rounds);
  for (const Benchmark& benchmark : kBenchmarks) {
    if (only.empty() ? !benchmark.only_by_name : only == benchmark.name) benchmark.run(rounds);
  }
}

}  // namespace
}  // namespace policyc::test

int main(int argc, char** argv) {
  try {
    policyc::test::run_benchmarks(argc > 1 ? argv[1] : "300", argc > 2 ? argv[2] : "");
    return 0;
  } catch (const std::exception& error) {
    policyc::tell(error.what());
    return 1;
  }
}
