#include "compiler/targets/socket_grants.h"

#include "base/text.h"
#include "compiler/sources/socket_rules.h"

namespace policyc {

void grant_listed_sockets(const Policy& policy, const FileView& files, Plan& plan) {
  const Rules& rules = policy.settings.network.unix_sockets;
  if (!rules.empty() && !plan.host.landlock_covers_unix_sockets()) {
    throw Error(cat(rules.front().str(), " (", rules.front().origin.str(),
                    ") cannot be held by the namespaces engine: it needs Landlock ABI 9, and this kernel has ",
                    plan.host.landlock_abi));
  }
  for (std::string& path : listed_host_sockets(policy, files)) {
    plan.landlock.command.grants.push_back({std::move(path), landlock::kResolveUnix});
  }
}

}  // namespace policyc
