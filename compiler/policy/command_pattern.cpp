#include "compiler/policy/command_pattern.h"

#include "base/text.h"

namespace policyc {

std::optional<std::string> command_pattern_problem(std::string_view text) {
  if (trim(text).empty()) return R"(a pattern cannot be empty; "*" matches every command)";
  if (text.size() > kMaxCommandPatternBytes) return cat("a pattern has at most ", kMaxCommandPatternBytes, " bytes");
  if (text.find('\0') != std::string_view::npos) return "no command holds a NUL character";
  if (text.starts_with("Bash(") && text.ends_with(')')) {
    return cat("leave out Bash(...), and write ", in_quotes(text.substr(5, text.size() - 6)));
  }
  return std::nullopt;
}

}  // namespace policyc
