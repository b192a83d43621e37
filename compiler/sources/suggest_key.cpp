#include "compiler/sources/suggest_key.h"

#include <algorithm>
#include <vector>

#include "base/spelling.h"
#include "base/text.h"
#include "compiler/sources/keys.h"

namespace policyc {
namespace {

/// The keys and sections that can stand directly under `prefix`.
std::vector<std::string> names_under(std::string_view prefix) {
  std::vector<std::string> names;
  for (const Key& key : policy_keys()) {
    if (prefix == cat(key.name, '.')) {
      for (const Field& field : key.fields) names.emplace_back(field.name);
    }
    if (!key.name.starts_with(prefix) || key.name == "$schema" || key.name == "lock") continue;
    const std::string_view rest = key.name.substr(prefix.size());
    const std::string_view name = rest.substr(0, rest.find('.'));
    if (names.empty() || names.back() != name) names.emplace_back(name);
  }
  return names;
}

}  // namespace

std::string suggest_key(std::string_view prefix, std::string_view name) {
  const std::string typed = ascii_lower(name.substr(0, 64));
  // In TOML a top-level key that is written below a [section] lands in that section.
  if (const Key* key = find_key(typed); key != nullptr && !prefix.empty()) {
    return cat("move ", in_quotes(key->name), " to the top of the file, outside any section");
  }
  std::vector<std::string> elsewhere;
  for (const Key& key : policy_keys()) {
    if (key.name.ends_with(cat('.', typed))) elsewhere.push_back(in_quotes(key.name));
  }
  if (prefix.empty() && !elsewhere.empty()) return cat("did you mean ", join(elsewhere, " or "), '?');

  const std::vector<std::string> names = names_under(prefix);
  const auto distance = [&](const std::string& known) {
    const bool shares_start = typed.size() >= 3 && (typed.starts_with(known) || known.starts_with(typed));
    return std::min(edits_between(typed, known), shares_start ? size_t{2} : SIZE_MAX);
  };
  const std::string& nearest = *std::ranges::min_element(names, {}, distance);
  if (distance(nearest) <= std::max<size_t>(2, nearest.size() / 3)) {
    return cat("did you mean ", in_quotes(cat(prefix, nearest)), '?');
  }
  return cat("the keys here are ", join(names, ", "));
}

}  // namespace policyc
