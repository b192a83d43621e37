#include "compiler/policy/rule.h"

#include "base/text.h"

namespace policyc {

std::string Origin::str() const { return line > 0 ? cat(printable(file), ':', line) : printable(file); }

std::vector<std::string> Rule::field(std::string_view name) const {
  for (const RuleField& given : fields) {
    if (given.name == name) return given.values;
  }
  return {};
}

std::string Rule::str() const {
  if (fields.empty()) return policy_line(key, text);
  std::vector<std::string> members;
  for (auto [name, values, is_list] : fields) {
    for (std::string& value : values) value = in_quotes(value);
    members.push_back(cat(name, " = ", is_list ? "[" : "", join(values, ", "), is_list ? "]" : ""));
  }
  return cat(key, " = [{ ", join(members, ", "), " }]");
}

std::string policy_line(std::string_view key, std::string_view text) { return cat(key, " = [", in_quotes(text), ']'); }

std::string_view to_string(Decision decision) {
  if (decision == Decision::kAllow) return "allow";
  return decision == Decision::kAsk ? "ask" : "deny";
}

}  // namespace policyc
