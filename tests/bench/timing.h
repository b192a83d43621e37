// Times whole processes against each other, in a scratch project.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace policyc::test {

using Words = std::vector<std::string>;

struct Contender {
  std::string name;
  Words argv;
  std::string input_file = "/dev/null";
  std::string folder = ".";
  std::string output_file = "/dev/null";
  /// Runs after each turn, untimed: checks that the work was done, and undoes it.
  std::function<void()> afterwards;
  double time_share = 1;  ///< Of `seconds_each`.
};

struct Timing {
  double median_ms;
  double p90_ms;
  size_t runs;
};

/// From before the process is made until it has been waited for. Throws unless it succeeds.
double milliseconds_to_run(const Contender& contender, const std::string& output_file = {});

/// The contenders take turns, so that a change in the machine's load falls on all of them alike. One that would
/// need more than `seconds_each` for all the rounds takes part in fewer, evenly spread, but in at least three.
std::vector<Timing> time_in_turns(const std::vector<Contender>& contenders, size_t rounds, double seconds_each = 1e9);

struct Comparison {
  std::vector<Contender> contenders;
  std::vector<Timing> timings;

  /// NaN if no contender has that name.
  double median_of(std::string_view name) const;
  double ratio(std::string_view name, std::string_view baseline) const { return median_of(name) / median_of(baseline); }
};

/// Prints a table of those timings, with ratios to the contender at `baseline`.
Comparison print_comparison(const std::string& title, const std::vector<Contender>& contenders, size_t baseline,
                            size_t rounds, double seconds_each = 1e9);

/// How to start `argv` with the scratch project's environment.
Launch launch_here(Words argv, std::string folder);

/// A git project in a scratch home. This process and its environment are there for as long as it lives.
class ScratchProject : public Scratch {
 public:
  ScratchProject();
  ~ScratchProject();
};

}  // namespace policyc::test
