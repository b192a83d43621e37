#include "compiler/targets/plan.h"

#include "compiler/sources/listed_files.h"
#include "compiler/targets/holds.h"
#include "compiler/targets/read_grants.h"

namespace policyc {

Plan lower(const Policy& policy, const HostFacts& host, const FileView& view, const SeccompOptions& options) {
  // Most hidden paths are absent, and one look at the home folder shows that.
  const ListedFiles files(view);
  files.entries(policy.places.home);
  Plan plan{host, host.lacks_listener ? lower_to_mounts_alone(policy, files) : lower_mounts(policy.files, files)};
  if (host.lacks_namespaces) plan.mounts.masks.clear();
  const bool notify_reads =
      options.notify_reads || (host.lacks_namespaces && hides_within_writable(policy.files, plan.mounts));
  plan.seccomp = lower_seccomp(policy.settings.syscalls, host, {notify_reads});
  plan.landlock = lower_landlock(policy.files, plan.mounts, host, files);
  return plan;
}

}  // namespace policyc
