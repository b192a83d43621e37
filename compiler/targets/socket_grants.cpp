#include "compiler/targets/socket_grants.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/socket_rules.h"

namespace policyc {
namespace {

/// An ssh-agent's socket, for one, is in the host's /tmp.
void keep_in_sight(PrivateTmp& tmp, const std::string& socket) {
  if (tmp.path.empty() || !is_within(socket, tmp.path)) return;
  std::string entry = socket.substr(0, socket.find('/', tmp.path.size() + 1));
  if (std::ranges::count(tmp.shown, entry) == 0) tmp.shown.push_back(std::move(entry));
}

}  // namespace

void grant_listed_sockets(const Policy& policy, const FileView& files, Plan& plan) {
  const Rules& rules = policy.settings.network.unix_sockets;
  if (!rules.empty() && !plan.host.landlock_covers_unix_sockets()) {
    throw Error(cat(rules.front().str(), " (", rules.front().origin.str(),
                    ") cannot be held by the namespaces engine: it needs Landlock ABI 9, and this kernel has ",
                    plan.host.landlock_abi));
  }
  for (std::string& path : listed_host_sockets(policy, files)) {
    keep_in_sight(plan.mounts.tmp, path);
    plan.landlock.command.grants.push_back({std::move(path), landlock::kResolveUnix});
  }
}

}  // namespace policyc
