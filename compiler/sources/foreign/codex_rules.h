// Reads a Codex `.rules` file as policy. Wrapping a command hides it from Codex's rules, so policyc applies them.
#pragma once

#include <string>
#include <string_view>

#include "compiler/sources/policy_file.h"

namespace policyc {

inline constexpr size_t kMaxCodexRules = 20'000;

/// Entries of `commands.*` and `network.*`, or else the first problem and no entries.
PolicyFile read_codex_rules(std::string_view bytes, const std::string& file, Layer layer);

}  // namespace policyc
