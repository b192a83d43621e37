// Looks for inputs whose cost grows faster than their size, which are longer than any that a fuzzer tries.
#pragma once

#include <string>
#include <vector>

#include "tests/fuzz/fuzz.h"

namespace policyc::fuzz {

/// For `seconds` of CPU time, repeats random slices of `inputs`, and times each result at two sizes. Saves the slow
/// ones in the current folder, and returns how many there were.
int stretch_inputs(Target target, const std::vector<std::string>& inputs, int seconds);

}  // namespace policyc::fuzz
