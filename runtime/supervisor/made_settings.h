// Nested settings that a command makes stay its own to change, so they are recorded and the person is told.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "compiler/sources/protected_paths.h"

namespace policyc {

/// Whether a command that makes `path` makes such settings.
bool is_unvetted_setting(const Policy& policy, const NestedSettings& nested, const std::string& path);

/// Adds a notice that names the first few of `made` that are still there, if any is.
void note_made_settings(const Policy& policy, const std::set<std::string>& made, std::vector<std::string>& notices);

}  // namespace policyc
