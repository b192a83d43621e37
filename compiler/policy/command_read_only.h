// The commands that only look, and so need no rule when the default is to ask.
#pragma once

#include "compiler/policy/command.h"

namespace policyc {

bool is_read_only_command(const Command& command);

}  // namespace policyc
