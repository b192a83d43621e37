#include "compiler/policy/rule.h"

#include "base/text.h"

namespace policyc {

std::string Origin::str() const { return line > 0 ? cat(printable(file), ':', line) : printable(file); }

std::string Rule::str() const { return policy_line(key, text); }

std::string policy_line(std::string_view key, std::string_view text) { return cat(key, " = [", in_quotes(text), ']'); }

std::string_view to_string(Decision decision) {
  if (decision == Decision::kAllow) return "allow";
  return decision == Decision::kAsk ? "ask" : "deny";
}

}  // namespace policyc
