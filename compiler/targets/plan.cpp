#include "compiler/targets/plan.h"

namespace policyc {

Plan lower(const Policy& policy, const HostFacts& host, const FileView& files, const SeccompOptions& options) {
  Plan plan{host, lower_mounts(policy.files, files), {}, lower_seccomp(policy.settings.syscalls, host, options)};
  plan.landlock = lower_landlock(policy.files, plan.mounts, host, files);
  return plan;
}

}  // namespace policyc
