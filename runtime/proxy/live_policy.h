// The network policy as it is now: what the run started with, and the approvals that have come and gone since.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/network_policy.h"
#include "compiler/policy/places.h"
#include "state/approvals.h"

namespace policyc {

/// Adds a `network.allow` rule for each host, after those of the policy files.
void add_approvals(NetworkSettings& settings, const std::vector<std::string>& hosts);

/// For one thread.
class LivePolicy {
 public:
  LivePolicy(const Places& places, NetworkSettings settings);

  /// Reads the approvals again. The result lasts until the next call.
  const NetworkPolicy& now();
  /// Goes up when `now` finds a change.
  unsigned revision() const { return revision_; }

 private:
  Approvals approvals_;
  NetworkSettings settings_;
  std::optional<ApprovedHosts> seen_;
  NetworkPolicy policy_;
  unsigned revision_ = 0;
};

}  // namespace policyc
