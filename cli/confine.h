// Runs a command under a policy and reports its denials: the body of `run`, `exec` and `learn`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "state/denial.h"

namespace policyc {

struct Policy;

/// Sees how a run went, and returns the wait status to end with.
using AfterRun = std::function<int(const Policy& policy, const std::vector<Denial>& denials, int wait_status)>;

void refuse_if_nested();

/// Ends this process as the command ended. `advice` follows the denials, if there are any.
[[noreturn]] void run_confined(const RunOptions& options, const std::string& advice = {}, const AfterRun& after = {});

}  // namespace policyc
