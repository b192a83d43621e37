// Finds what rules with wildcards match now, with one search for all that start at the same folder.
#pragma once

#include <vector>

#include "base/file_view.h"
#include "compiler/policy/path_rule.h"

namespace policyc {

struct GlobMatch {
  const PathRule* rule;
  /// The topmost path that the rule matches or, with an error, a folder that might hold one and cannot be listed.
  TreeFind find;
};

/// Follows no symlink. The result points into `globs`.
std::vector<GlobMatch> match_globs(const PathRules& globs, const FileView& files);

}  // namespace policyc
