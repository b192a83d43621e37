#include "state/denial.h"

#include <array>

#include "base/text.h"

namespace policyc {

std::string_view to_string(DenialKind kind) {
  constexpr std::array<std::string_view, 6> kNames = {"write", "read", "network", "socket", "syscall", "limit"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string describe(const Denial& denial) {
  constexpr std::array<std::string_view, 5> kActions = {"write to", "read of", "connection to",
                                                        "connection to the socket", "system call"};
  const bool is_request = denial.kind == DenialKind::kNetwork && denial.target.find(" http") != std::string::npos;
  std::string text = denial.kind == DenialKind::kLimit
                         ? cat("the command hit a limit: ", denial.rule)
                         : cat("denied ", is_request ? "request" : kActions.at(static_cast<size_t>(denial.kind)), ' ',
                               printable(denial.target), ": ", denial.rule);
  if (!denial.source.empty() && !denial.source.starts_with("built-in")) text += cat(" (", denial.source, ')');
  if (!denial.remedy.empty()) text += cat("\n  to allow it: ", denial.remedy);
  return text;
}

}  // namespace policyc
