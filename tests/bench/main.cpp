// Runs the benchmarks that are named, and ends with each ratio beside its target.
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/options.h"
#include "tests/bench/scaling.h"
#include "tests/bench/targets.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

struct Benchmark {
  std::string_view name;
  void (*run)(size_t rounds);
  bool only_by_name = false;
};

// Those that leave the disk busy come after those that it would disturb.
constexpr Benchmark kBenchmarks[] = {
    {"startup", bench_startup},
    {"hook", bench_hook},
    {"sizes", bench_hook_sizes},
    {"memory", bench_memory},
    {"proxy", bench_proxy},
    {"scaling", bench_scaling},
    {"refusals", bench_refusals},
    {"grep", bench_grep},
    {"build", bench_build},
    {"unpack", bench_unpack},
    {"hidden", bench_hidden_in_dependencies},
    {"folders", bench_hidden_in_folders},
    {"engines", bench_engines, true},
};

struct Selection {
  size_t rounds = 300;
  std::vector<std::string_view> names;
};

[[noreturn]] void refuse_argument(std::string_view argument) {
  std::string names;
  for (const Benchmark& benchmark : kBenchmarks) names += cat(' ', benchmark.name);
  throw Error(cat("cannot use ", in_quotes(argument),
                  "\nusage: scripts/bench [ROUNDS] [NAME...] [--policyc FILE]... [--no-peers]\nnames:", names));
}

void find_node() {
  const char* path = getenv("PATH");
  for (const std::string_view folder : split(path == nullptr ? "" : path, ':')) {
    const std::string node = join_path(folder, "node");
    if (!node.starts_with('/') || access(node.c_str(), X_OK) != 0) continue;
    bench_options().node = node;
    return;
  }
}

Selection read_arguments(std::span<char*> arguments) {
  Selection selection;
  BenchOptions& options = bench_options();
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--no-peers") {
      options.with_peers = false;
    } else if (argument == "--policyc" && i + 1 < arguments.size()) {
      if (access(arguments[++i], X_OK) != 0) fail_to(cat("run ", arguments[i]));
      options.executables.push_back(std::filesystem::canonical(arguments[i]));
    } else if (std::ranges::count(kBenchmarks, argument, &Benchmark::name) > 0) {
      selection.names.push_back(argument);
    } else if (!argument.empty()) {
      const auto parsed = std::from_chars(argument.begin(), argument.end(), selection.rounds);
      if (parsed.ptr != argument.end() || parsed.ec != std::errc() || selection.rounds == 0) refuse_argument(argument);
    }
  }
  if (options.executables.empty()) options.executables.push_back(build_path("policyc"));
  find_node();
  return selection;
}

void run_benchmarks(const Selection& selection) {
  utsname system{};
  uname(&system);
  std::printf("Linux %s, %s, %ld cores, uid %u, up to %zu rounds\n", system.release, system.machine,
              sysconf(_SC_NPROCESSORS_ONLN), getuid(), selection.rounds);
  for (const Benchmark& benchmark : kBenchmarks) {
    if (selection.names.empty() ? !benchmark.only_by_name : std::ranges::count(selection.names, benchmark.name) > 0) {
      setenv("POLICYC_TEST_EXECUTABLE", measured_policyc().c_str(), 1);  // For a `World`.
      benchmark.run(selection.rounds);
    }
  }
  print_targets();
}

}  // namespace
}  // namespace policyc::test

int main(int argc, char** argv) {
  setlinebuf(stdout);
  try {
    policyc::test::run_benchmarks(policyc::test::read_arguments({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    policyc::tell(error.what());
    return 1;
  }
}
