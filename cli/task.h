// `policyc task`: a set-up with its own hosts and secrets, and then a command with neither.
#pragma once

#include <string>
#include <vector>

#include "cli/options.h"

namespace policyc {

/// With this flag and the workspace, `task` starts itself anew for the command. It grants nothing.
inline constexpr const char* kAfterSetupFlag = "--after-setup";

struct TaskOptions {
  RunOptions run;
  bool fresh = false;
  std::string shell;
  std::string after_setup;         ///< The value of `kAfterSetupFlag`.
  std::vector<std::string> words;  ///< All that followed `task` on the command line.
};

int task_command(TaskOptions options);

}  // namespace policyc
