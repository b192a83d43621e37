// Shows which guarantees hold here by trying to break them: policyc's own probe runs once with no sandbox, as the
// control, and once under `policyc run`.
#pragma once

#include <string>
#include <vector>

#include "cli/self_test_trials.h"

namespace policyc {

struct SelfTest {
  std::vector<TrialResult> results;  ///< In the order of `kTrials`. Empty if there is a problem.
  std::string problem;               ///< Why the test did not finish.
  bool was_refused = false;          ///< The problem is that `run` did not start.
};

/// Touches only a scratch folder, and servers and processes of its own. All are gone when it returns, and also if this
/// process is interrupted or killed.
SelfTest run_self_test(const std::string& engine);

}  // namespace policyc
