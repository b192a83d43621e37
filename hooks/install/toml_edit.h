// Changes one value in a TOML file and leaves the other bytes, comments included, as they are. An edit counts only if
// the result parses to the old settings with just that change; where none does, these throw.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace policyc {

using TomlKey = std::vector<std::string>;

/// `value` is TOML, such as `true` or `"text"`. `key` has at least two parts. `file` is used only in messages.
std::string set_toml_value(const std::string& text, std::string_view file, const TomlKey& key, std::string_view value);

/// Adds the string `value`, in TOML, to the end of a list, which is made if it is missing.
std::string append_toml_item(const std::string& text, std::string_view file, const TomlKey& key,
                             std::string_view value);

/// Also removes the table that held the value, if that leaves it empty.
std::string remove_toml_value(const std::string& text, std::string_view file, const TomlKey& key);

}  // namespace policyc
