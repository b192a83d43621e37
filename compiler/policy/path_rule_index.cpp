#include "compiler/policy/path_rule_index.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace policyc {

PathRuleIndex::PathRuleIndex(const PathRules& rules) : by_base_(rules.size()) {
  std::iota(by_base_.begin(), by_base_.end(), 0);
  std::ranges::sort(by_base_, {}, [&](uint32_t at) { return std::string_view(rules[at].pattern.base()); });
}

SomePathRules PathRuleIndex::find(const PathRules& rules, Bearing bearing, std::string_view path) const {
  const auto base_of = [&](uint32_t at) { return std::string_view(rules[at].pattern.base()); };
  SomePathRules found;
  auto next = by_base_.begin();  // The texts below come in ascending order, so no rule is taken twice.
  const auto take = [&](std::string_view text, bool as_prefix) {
    next = std::ranges::lower_bound(next, by_base_.end(), text, {}, base_of);
    for (; next != by_base_.end() && (as_prefix ? base_of(*next).starts_with(text) : base_of(*next) == text); ++next) {
      found.emplace_back(rules[*next]);
    }
  };
  for (size_t size = 0; bearing != Bearing::kBeneath && size < path.size(); ++size) {
    if (path[size] == '/' || (size == 1 && path[0] == '/')) take(path.substr(0, size), false);
  }
  take(path, false);
  if (bearing != Bearing::kAbove) take(path == "/" ? "/" : cat(path, '/'), true);
  std::ranges::sort(found, {}, [](const PathRule& rule) { return &rule; });
  return found;
}

}  // namespace policyc
