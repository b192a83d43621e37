// Sorts all names into classes by the wildcard patterns that match them, so that one name can stand for its class.
#pragma once

#include <string>
#include <vector>

#include "compiler/diff/comparison.h"

namespace policyc::diff {

/// One shortest name for each set of `patterns` (as for `name_matches`) that some name matches while matching no other.
/// No name is empty or holds `separator`. With `only_first`, just those that the first pattern matches.
std::vector<std::string> name_classes(const std::vector<std::string>& patterns, char separator, bool only_first,
                                      Work& work);

}  // namespace policyc::diff
