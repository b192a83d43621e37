#include "runtime/proxy/live_policy.h"

#include <cerrno>
#include <utility>

#include "base/files.h"

namespace policyc {
namespace {

constexpr const char* kApprovalSource = "approved with policyc allow";

void drop_approvals(NetworkSettings& settings) {
  std::erase_if(settings.allow, [](const Rule& rule) { return rule.origin.file == kApprovalSource; });
}

}  // namespace

void add_approvals(NetworkSettings& settings, const std::vector<std::string>& hosts) {
  for (const std::string& host : hosts) {
    if (!host_rule_problem(host)) settings.allow.push_back({"network.allow", host, {kApprovalSource, 0, Layer::kUser}});
  }
}

LivePolicy::LivePolicy(const Places& places, NetworkSettings settings)
    : approvals_(places.state, places.workspace), settings_(std::move(settings)) {}

const NetworkPolicy& LivePolicy::now() {
  // The content is compared, as two versions of a file can share their inode, size and time.
  ApprovedHosts record = approvals_.read();
  // A proxy that is out of descriptors can dial nothing new, and must not take that for a revocation.
  if (seen_ && (record == *seen_ || record.error == EMFILE || record.error == ENFILE)) return policy_;
  if (seen_ && record.error != 0) tell(approvals_.complaint(record));
  drop_approvals(settings_);
  add_approvals(settings_, record.hosts);
  policy_ = NetworkPolicy(settings_);
  seen_ = std::move(record);
  ++revision_;
  return policy_;
}

}  // namespace policyc
