// `compile --target oci`: as much of a policy as a config.json holds alone, with no policyc beside the runtime.
#pragma once

#include <sys/types.h>

#include "base/file_view.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/host_facts.h"
#include "compiler/targets/oci_config.h"

namespace policyc {

/// For a bundle that `user` runs on this machine. Its `left_out` names each rule that it does not hold as written.
OciConfig export_oci(const Policy& policy, Architecture architecture, uid_t user, gid_t group, const FileView& files);

}  // namespace policyc
