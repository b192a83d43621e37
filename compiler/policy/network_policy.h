// Answers whether a host may be reached: for `explain`, the hook and the proxy alike.
#pragma once

#include "compiler/policy/settings.h"

namespace policyc {

class NetworkPolicy {
 public:
  NetworkPolicy() = default;
  explicit NetworkPolicy(const NetworkSettings& /*settings*/) {}
};

}  // namespace policyc
