// Finds the workspace, reads every layer and compiles the policy that a subcommand works with.
#pragma once

#include "cli/options.h"
#include "compiler/policy/policy.h"

namespace policyc {

/// Names ignored grants on standard error. Throws on an invalid policy. Creates nothing.
Policy load_policy(const PolicyOptions& options);

}  // namespace policyc
