// What the parts of `diff` share: the two policies, the findings so far, and the bound on work.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "compiler/diff/diff.h"

namespace policyc::diff {

/// A step is about the cost of trying one rule on one example. Counting them keeps the verdict free of the clock.
inline constexpr size_t kMaxStepsPerArea = 100'000'000;
inline constexpr size_t kMaxStepsPerRule = 10'000'000;

struct OutOfSteps : std::exception {};

class Work {
 public:
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > limit_) throw OutOfSteps();
  }
  /// Runs `search` with one rule's share of the steps. False if that was not enough.
  bool within_share(const std::function<void()>& search);

 private:
  size_t spent_ = 0;
  size_t limit_ = kMaxStepsPerArea;
};

struct Comparison {
  /// Keeps one finding for each kind and pair of rules, or for each `cause` if that is given.
  void add(Finding finding, const std::string& cause = {});
  void add_undecided(const std::string& kind, const Rule& rule, bool is_added, const std::string& why);

  const Policy& before;
  const Policy& after;
  const FileView& files;
  const ScriptJudge& judge;
  Work work = {};
  std::vector<Finding> findings = {};
  std::set<std::string> causes = {};
};

inline constexpr const char* kTooMuchWork = "comparing it takes more than the bound on work";

inline Verdict by_rule(Decision decision, const Rule& rule) { return {decision, rule.str(), rule.origin.str()}; }
inline Verdict by_default(Decision decision, const char* phrase) { return {decision, phrase, std::string(kBuiltIn)}; }

void compare_files(Comparison& comparison);
void compare_devices(Comparison& comparison);
void compare_sockets(Comparison& comparison);
void compare_hosts(Comparison& comparison);
void compare_requests(Comparison& comparison);
void compare_credentials(Comparison& comparison);
void compare_commands(Comparison& comparison);
void compare_environment(Comparison& comparison);

}  // namespace policyc::diff
