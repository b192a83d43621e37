// `git status` enters every repository that the index links to, and obeys its config. So a repository that a run links
// must not keep any config or hook that a command could not have given a protected one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace policyc {

/// Call it once no command is left. It looks further only if an index may have changed since `started`, a time from
/// `file_clock_now`. What it takes out is kept beside the original as NAME.refused. Returns notices for the person.
std::vector<std::string> disarm_linked_repositories(const Policy& policy, int64_t started);

}  // namespace policyc
