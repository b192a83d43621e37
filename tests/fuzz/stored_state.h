// Damages the files that policyc keeps between runs, and reads them back.
#pragma once

#include <string_view>

namespace policyc::fuzz {

/// The input is a choice of file, how much of its start to keep, and what follows that. Throws as the readers do.
void check_damaged_state(std::string_view input);

}  // namespace policyc::fuzz
