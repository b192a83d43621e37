// `GitGate`'s rules for the protected files that git needs, put to a finished file instead of a system call.
#pragma once

#include "compiler/policy/rule.h"
#include "runtime/vm/changes.h"

namespace policyc {

/// For a step that puts a file at a path which the policy denies with `denial`. Gives the step its vetted text and
/// returns true if there is something to write. `denial` is left a denial if all or part is refused.
bool pass_git_gate(const Policy& policy, int disk, ChangeStep& step, Verdict& denial);

/// The same for a removal. True if it may be made.
bool pass_git_gate_to_remove(const Policy& policy, ChangeStep& step);

}  // namespace policyc
