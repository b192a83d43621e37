// Refuses a script that plainly reads a hidden path or writes a denied one, so that it does not fail half-way.
// Whatever is unsure is left to the sandbox.
#pragma once

#include <optional>

#include "hooks/judge.h"
#include "hooks/shell/analysis.h"

namespace policyc {

std::optional<Judgement> refused_access(const PolicyView& policy, const ShellAnalysis& analysis,
                                        const std::string& folder);

}  // namespace policyc
