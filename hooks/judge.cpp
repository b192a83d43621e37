#include "hooks/judge.h"

#include "base/text.h"
#include "hooks/judge_accesses.h"
#include "hooks/judge_commands.h"
#include "hooks/judge_wording.h"
#include "hooks/shell/analysis.h"

namespace policyc {
namespace {

Judgement judge_analysis(const PolicyView& policy, std::string_view script, const ShellAnalysis& analysis,
                         const std::string& folder, bool confined) {
  Judgement judgement = judge_commands(policy, script, analysis, confined);
  if (judgement.verdict.decision == Decision::kDeny) return judgement;
  if (const std::optional<Origin>& forbidden = policy.settings.commands.no_escalation; forbidden && !confined) {
    const Verdict verdict{Decision::kDeny, "commands.escalate = false", forbidden->str()};
    return {verdict, cat("Leaving the sandbox is denied by ", cite(verdict), '.')};
  }
  if (!confined || judgement.runs_outside) return judgement;
  return refused_access(policy, analysis, folder).value_or(std::move(judgement));
}

}  // namespace

Judgement judge_script(const PolicyView& policy, std::string_view script, const std::string& folder, bool confined) {
  ShellAnalysis analysis;
  try {
    analysis = analyse_shell(script);
  } catch (const Error& error) {
    return unjudgeable(error.what());
  }
  Judgement judgement = judge_analysis(policy, script, analysis, folder, confined);
  judgement.commands.reserve(analysis.commands.size());
  for (FoundCommand& found : analysis.commands) {
    std::vector<std::string>& argv = judgement.commands.emplace_back();
    for (Word& word : found.command.words) argv.push_back(std::move(word.text));
  }
  return judgement;
}

}  // namespace policyc
