// Claude Code's pattern syntax for commands.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace policyc {

inline constexpr size_t kMaxCommandPatternBytes = 16384;

/// Why `text` cannot be a command pattern, with what to write instead; nothing if it can.
std::optional<std::string> command_pattern_problem(std::string_view text);

}  // namespace policyc
