// Finds the word that a person probably meant.
#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace policyc {

/// How many insertions, removals and replacements turn one into the other.
size_t edits_between(std::string_view from, std::string_view to);

/// The first of `known` that is fewest edits away from `word`, case aside; nothing if none is close.
std::optional<std::string_view> nearest_word(std::string_view word, std::span<const std::string_view> known);

}  // namespace policyc
