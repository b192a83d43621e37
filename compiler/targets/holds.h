// Lowers the file rules to mounts alone, for engines in which no supervisor hears of any call.
#pragma once

#include "base/file_view.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/mounts.h"

namespace policyc {

/// Throws, naming the rule, if mounts cannot hold one.
MountPlan lower_to_mounts_alone(const Policy& policy, const FileView& files);

}  // namespace policyc
