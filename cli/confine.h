// Runs a command under a policy and reports its denials: the body of `run` and `exec`.
#pragma once

#include <string>

#include "cli/options.h"

namespace policyc {

void refuse_if_nested();

/// Ends this process as the command ended. `advice` follows the denials, if there are any.
[[noreturn]] void run_confined(const RunOptions& options, const std::string& advice = {});

}  // namespace policyc
