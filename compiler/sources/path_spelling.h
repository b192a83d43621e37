// Guards against a path that looks right in an editor but names another file, and so would make a deny miss silently.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

/// A `path_rule_problem`, or a character that nobody sees and that no backslash marks as meant.
std::optional<std::string> written_path_problem(std::string_view text);

/// `text`, then its composed and decomposed Unicode forms where they differ. Linux takes each for a name of its own.
std::vector<std::string> unicode_spellings(const std::string& text);

}  // namespace policyc
