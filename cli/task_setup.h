// Runs a task's set-up under a launcher of its own, so that any engine serves and nothing of it outlives the phase.
#pragma once

#include <string>

#include "cli/options.h"
#include "cli/task_secrets.h"

namespace policyc {

struct SetupOutcome {
  int wait_status = 0;
  int interruption = 0;  ///< The signal that asked policyc to stop, if any.
};

/// Runs `options.command` with no input. Shows progress and denials, and the log's tail if it fails.
SetupOutcome run_setup(const RunOptions& options, const TaskSecrets& secrets, const std::string& log_path);

}  // namespace policyc
