// Explains a failed command by the hidden paths in its output.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/file_policy.h"
#include "state/denial.h"

namespace policyc {

/// Reads do not pass through the supervisor. So after a failure, this names the hidden paths that `text` mentions.
std::vector<Denial> hidden_paths_named_in(std::string_view text, const Places& places, const FilePolicy& files,
                                          const std::string& working_folder);

}  // namespace policyc
