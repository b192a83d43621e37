// Reads a command so plain that every shell splits it alike.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

/// The words of a command, with their quotes removed. Nothing if a shell would do more than that.
std::optional<std::vector<std::string>> literal_shell_words(std::string_view text);

}  // namespace policyc
