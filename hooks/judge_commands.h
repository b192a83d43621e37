// Puts all the commands of a script to the command rules: deny, then ask, then outside, then allow.
#pragma once

#include "hooks/judge.h"
#include "hooks/shell/analysis.h"

namespace policyc {

/// Leaves `Judgement::commands` empty.
Judgement judge_commands(const PolicyView& policy, std::string_view script, const ShellAnalysis& analysis,
                         bool confined);

}  // namespace policyc
