// The table that the proxy enforces, for `compile --target proxy`.
#pragma once

#include <string>

#include "compiler/policy/network_policy.h"

namespace policyc {

/// JSON text that ends in a newline.
std::string proxy_table_json(const NetworkPolicy& policy);

}  // namespace policyc
