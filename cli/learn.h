// `policyc learn`: runs a command confined, and prints the policy additions that its denials call for.
#pragma once

#include "cli/options.h"

namespace policyc {

int learn_command(RunOptions options);

}  // namespace policyc
