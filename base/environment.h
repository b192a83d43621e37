// Environment variables as a value, so that what depends on them can be tested and recorded.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace policyc {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment current_environment();

/// The value of `name`; empty when it is not set.
std::string variable(const Environment& environment, std::string_view name);

}  // namespace policyc
