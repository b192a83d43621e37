#include "tests/bench/targets.h"

#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

namespace policyc::test {
namespace {

struct JudgedRatio {
  std::string work;
  double ratio;
  const char* bound;
  double target;
  bool met;
};

std::vector<JudgedRatio>& judged_ratios() {
  static std::vector<JudgedRatio> ratios;
  return ratios;
}

}  // namespace

void record_at_most(std::string work, double ratio, double target) {
  judged_ratios().push_back({std::move(work), ratio, "at most", target, ratio <= target});
}

void record_at_least(std::string work, double ratio, double target) {
  judged_ratios().push_back({std::move(work), ratio, "at least", target, ratio >= target});
}

void print_targets() {
  if (judged_ratios().empty()) return;
  std::printf("\n%-66s %8s %15s\n", "Targets", "ratio", "target");
  for (const JudgedRatio& row : judged_ratios()) {
    const char* verdict = row.met ? "met" : "MISSED";
    std::printf("  %-64s %8.3f %9s %5.2f  %s\n", row.work.c_str(), row.ratio, row.bound, row.target,
                std::isnan(row.ratio) ? "not measured" : verdict);
  }
}

}  // namespace policyc::test
