// Times whole processes against each other, in a scratch project.
#pragma once

#include <string>
#include <vector>

#include "tests/support/scratch.h"

namespace policyc::test {

struct Contender {
  std::string name;
  std::vector<std::string> argv;
  std::string input_file = "/dev/null";
};

struct Timing {
  double median_ms;
  double p90_ms;
};

/// From before the process is made until it has been waited for. Throws unless it succeeds.
double milliseconds_to_run(const Contender& contender, const std::string& output_file = "/dev/null");

/// The contenders take turns, so that a change in the machine's load falls on all of them alike.
std::vector<Timing> time_in_turns(const std::vector<Contender>& contenders, size_t rounds);

/// Prints a table of those timings, with ratios to the contender at `baseline`.
void print_comparison(const std::string& title, const std::vector<Contender>& contenders, size_t baseline,
                      size_t rounds);

/// A git project in a scratch home. This process and its environment are there for as long as it lives.
class ScratchProject : public Scratch {
 public:
  ScratchProject();
  ~ScratchProject();
};

}  // namespace policyc::test
