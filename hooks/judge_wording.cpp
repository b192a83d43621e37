#include "hooks/judge_wording.h"

#include "base/text.h"

namespace policyc {

std::string shown_briefly(std::string_view text) {
  return cat('`', printable(text.substr(0, kLongestShownText)), text.size() > kLongestShownText ? "...`" : "`");
}

std::string cite(const Verdict& verdict) { return cat(verdict.rule, " (", verdict.source, ')'); }

std::string how_to_allow(const Verdict& verdict) {
  return verdict.remedy.empty() ? "" : cat(" To allow it, the user can change the policy: ", verdict.remedy, '.');
}

std::string how_to_escalate(const Settings& settings) {
  if (settings.commands.no_escalation) return "";
  return " If it is needed, retry it outside the sandbox, with the user's approval.";
}

Judgement stopped_access(Verdict verdict, std::string_view action, std::string_view target) {
  std::string message = cat(action, ' ', shown_briefly(target),
                            verdict.decision == Decision::kAsk ? " needs approval: " : " is denied: ", cite(verdict),
                            '.', how_to_allow(verdict));
  return {std::move(verdict), std::move(message)};
}

Judgement unjudgeable(std::string_view why) {
  return {{Decision::kDeny, std::string(why), std::string(kBuiltIn)},
          cat("This cannot be judged, so it is denied: ", why)};
}

}  // namespace policyc
