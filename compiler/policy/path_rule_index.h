// Finds the file rules that can bear on a path without looking at the others, so that a question costs about the same
// under 10,000 rules as under 100.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "compiler/policy/path_rule.h"

namespace policyc {

/// Where a rule's base lies from a path. Each includes the path itself.
enum class Bearing : uint8_t { kAbove, kBeneath, kEither };

using SomePathRules = std::vector<std::reference_wrapper<const PathRule>>;

class PathRuleIndex {
 public:
  PathRuleIndex() = default;
  explicit PathRuleIndex(const PathRules& rules);

  /// In the order of `rules`, which are those that the index was made from.
  SomePathRules find(const PathRules& rules, Bearing bearing, std::string_view path) const;

 private:
  std::vector<uint32_t> by_base_;  ///< Positions, sorted by their rules' bases.
};

}  // namespace policyc
