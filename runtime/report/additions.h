// Turns a run's denials into the smallest policy that would lift them.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/policy.h"
#include "state/denial.h"

namespace policyc {

/// A valid TOML policy, to add to `policy`. What is too wide or too dangerous to grant unseen, and what no grant lifts,
/// appears only in comments. The text is safe to print.
std::string policy_additions(const std::vector<Denial>& denials, const Policy& policy, const FileView& files);

}  // namespace policyc
