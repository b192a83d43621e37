// Reads Claude Code's permission rules, such as "Bash(git push *)" and "Read(./.env)".
#pragma once

#include "compiler/sources/foreign/translation.h"

namespace policyc {

/// `list` is `permissions.allow`, `permissions.ask` or `permissions.deny`, as `decision` says.
void read_permission_rules(Translation& out, const Node& list, Decision decision);

}  // namespace policyc
