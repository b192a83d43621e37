// Finds the word that a person probably meant.
#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace policyc {

/// The first of `known` that is fewest edits away from `word`, case aside; nothing if none is close.
std::optional<std::string_view> nearest_word(std::string_view word, std::span<const std::string_view> known);

}  // namespace policyc
