// Decides which environment variables a command gets.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "compiler/policy/settings.h"

namespace policyc {

/// Removes what is denied, and values that hold a URL with a password, then applies `set`. `allow` reopens only what
/// the built-in defaults remove. `set` overrides any deny but the administrator's.
Environment filter_environment(const EnvironmentSettings& settings, const Environment& environment);

/// Why `text` cannot be an entry of `allow` or `deny`, with what to write instead; nothing if it can.
std::optional<std::string> variable_pattern_problem(std::string_view text);
/// The same for the "NAME=value" of `set`.
std::optional<std::string> assignment_problem(std::string_view text);

}  // namespace policyc
