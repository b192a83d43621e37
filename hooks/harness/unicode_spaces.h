// Agents trim more than ASCII blanks from the paths that the model gives, and the hook must judge what is left.
#pragma once

#include <string_view>

namespace policyc {

/// As Rust trims, and so Codex: all that Unicode calls white space.
std::string_view without_leading_spaces(std::string_view text);
std::string_view without_trailing_spaces(std::string_view text);

/// As JavaScript trims both ends, and so Claude Code: that too, with U+FEFF and without U+0085.
std::string_view trimmed_as_javascript(std::string_view text);

}  // namespace policyc
