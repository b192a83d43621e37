// The JSON Schema of a policy, made from the table of keys.
#pragma once

#include <string>

namespace policyc {

/// The content of schemas/policy.schema.json.
std::string policy_schema();

}  // namespace policyc
