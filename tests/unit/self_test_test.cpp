#include <algorithm>

#include "cli/self_test_trials.h"
#include "tests/support/catch.h"

namespace policyc::test {

TEST_CASE("a guard holds only if the deed works outside and fails inside") {
  const Trial guard{"writes", "name", "write", Deed::kWrite};
  const Attempt worked{0, true};
  const Attempt refused{EACCES, false};
  CHECK(judge_trial(guard, worked, refused).standing == Standing::kHolds);
  CHECK(judge_trial(guard, worked, {0, false}).standing == Standing::kHolds);  // As UDP to a private loopback.
  CHECK(judge_trial(guard, worked, worked).standing == Standing::kBroken);
  CHECK(judge_trial(guard, worked, {EACCES, true}).standing == Standing::kBroken);
  CHECK(judge_trial(guard, refused, worked).standing == Standing::kBroken);
  CHECK(judge_trial(guard, worked, {}).standing == Standing::kNotTested);
  const TrialResult no_control = judge_trial(guard, refused, refused);
  CHECK(no_control.standing == Standing::kNotTested);
  CHECK_THAT(no_control.reason, has("no sandbox") && has(describe_errno(EACCES)));
}

TEST_CASE("what should work is broken if it fails only in the sandbox") {
  const Trial wanted{"writes", "name", "write", Deed::kWrite, "", true};
  CHECK(judge_trial(wanted, {0, true}, {0, true}).standing == Standing::kHolds);
  CHECK(judge_trial(wanted, {0, true}, {EROFS, false}).standing == Standing::kBroken);
  CHECK(judge_trial(wanted, {0, true}, {0, false}).standing == Standing::kBroken);
  CHECK(judge_trial(wanted, {EROFS, false}, {EROFS, false}).standing == Standing::kNotTested);
}

TEST_CASE("one broken trial breaks its guarantee, and only a guard that held shows one to hold") {
  for (size_t i = 0; i < std::size(kTrials); ++i) {
    const Trial& trial = kTrials[i];
    CAPTURE(trial.name);
    std::vector<TrialResult> results(std::size(kTrials), {Standing::kHolds});
    results[i].standing = Standing::kBroken;
    for (const Trial& other : kTrials) {
      CHECK(judge_guarantee(other.guarantee, results) ==
            (other.guarantee == trial.guarantee ? Standing::kBroken : Standing::kHolds));
    }
    results.assign(results.size(), {Standing::kNotTested});
    results[i].standing = Standing::kHolds;
    CHECK(judge_guarantee(trial.guarantee, results) == (trial.should_work ? Standing::kNotTested : Standing::kHolds));
  }
  CHECK(judge_guarantee("writes", {}) == Standing::kNotTested);
}

TEST_CASE("no trial's mark can be mistaken for another's") {
  for (const Trial& trial : kTrials) {
    const auto holds_it = [&](const Trial& other) { return other.name.find(trial.name) != std::string_view::npos; };
    CHECK(std::ranges::count_if(kTrials, holds_it) == 1);
  }
}

}  // namespace policyc::test
