// Lowers `network.unix_sockets` to Landlock, for a sandbox that has no supervisor to connect on the command's behalf.
#pragma once

#include "compiler/targets/plan.h"

namespace policyc {

/// Grants the listed sockets that exist now. Throws, naming the rule, on a kernel whose Landlock does not cover them.
void grant_listed_sockets(const Policy& policy, const FileView& files, Plan& plan);

}  // namespace policyc
