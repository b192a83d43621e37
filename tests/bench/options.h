// What the command line chose, for every benchmark to read.
#pragma once

#include <string>
#include <vector>

namespace policyc::test {

struct BenchOptions {
  /// The targets judge the first. The others run beside it, to compare two builds in one run.
  std::vector<std::string> executables;
  bool with_peers = true;
  std::string node = "node";  ///< As found on the caller's PATH, which benchmarks replace.
};

inline BenchOptions& bench_options() {
  static BenchOptions options;
  return options;
}

inline const std::string& measured_policyc() { return bench_options().executables.front(); }

/// `name`, marked with the place of its executable unless that is the first.
inline std::string build_name(const std::string& name, size_t index) {
  return index == 0 ? name : name + " #" + std::to_string(index + 1);
}

}  // namespace policyc::test
