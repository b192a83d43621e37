// The egress of a pod's NetworkPolicy: the fewest addresses and ports that hold every host that the policy allows.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/host_rule.h"

namespace policyc {

/// The `egress` key, indented for a NetworkPolicy's `spec`.
std::string pod_egress_yaml(const std::vector<HostRule>& allowed);

/// Whether the rule is for the loopback, which in a pod is the pod's own.
bool stays_in_pod(const HostRule& rule);

}  // namespace policyc
