// Sorts the paths that a pattern covers into classes that other patterns cannot tell apart.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/diff/comparison.h"
#include "compiler/policy/path_pattern.h"

namespace policyc::diff {

struct TrackedPattern {
  const PathPattern* pattern;
  bool is_ranked = false;  ///< It matters which of the ranked patterns matches deeper, as it does for reading.
};

/// Gives `visit` a path of each class that the first pattern covers, shallow ones first, until it returns true.
bool any_path_class(const std::vector<TrackedPattern>& patterns, Work& work,
                    const std::function<bool(const std::string& path)>& visit);

}  // namespace policyc::diff
