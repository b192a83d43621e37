#include "hooks/harness/wrapped_calls.h"

#include "base/text.h"
#include "hooks/approval.h"
#include "hooks/hidden_paths.h"

namespace policyc {

std::string RoutedCommand::note_for_person() const {
  return judgement.verdict.decision == Decision::kAsk ? "policyc: " + judgement.message : "";
}

RoutedCommand route_command(const PolicyView& policy, const std::string& command, const std::string& folder) {
  using Way = WrappedScript::Way;
  WrappedScript wrapped = read_wrapper(command, policy.places.executable).value_or(WrappedScript{Way::kExec, command});
  const std::optional<ApprovalRequest> approval = read_approval(wrapped.script, policy.places.executable);
  if (approval) wrapped = {Way::kEscalate, approval->command()};
  const bool leaves = wrapped.way == Way::kEscalate;
  Judgement judgement =
      approval ? judge_approval(policy, *approval) : judge_script(policy, wrapped.script, folder, !leaves);
  if (judgement.verdict.decision == Decision::kDeny) {
    const bool would_help =
        !leaves && judge_script(policy, wrapped.script, folder, false).verdict.decision != Decision::kDeny;
    return {std::move(wrapped), std::move(judgement), would_help};
  }
  if (judgement.runs_outside) wrapped.way = Way::kEscalate;
  if (judgement.verdict.decision == Decision::kAsk && wrapped.way == Way::kExec) wrapped.way = Way::kAsk;
  return {std::move(wrapped), std::move(judgement)};
}

void record_route(const RoutedCommand& routed, const Session& session, HookContext& context) {
  using Way = WrappedScript::Way;
  Verdict verdict = routed.judgement.verdict;
  if (!routed.is_denied() && routed.wrapped.way != Way::kExec) {
    verdict.decision = Decision::kAsk;
    forget_prompt(session, routed.wrapped);
  }
  context.log(routed.wrapped.way == Way::kEscalate ? "escalation" : "command", routed.wrapped.script, verdict);
}

std::string opening_note(const Places& places) {
  return cat("Shell commands run in the policyc sandbox, whose workspace is ", printable(places.workspace),
             ". Send them as usual. A line that starts with \"policyc: denied\" says what was blocked and "
             "why; do not try to get around it.");
}

bool tells_of_denial(std::string_view output) {
  const std::string lower = ascii_lower(output);
  return lower.find("permission denied") != std::string::npos || lower.find("eacces") != std::string::npos;
}

std::vector<std::string> unreported_reads(HookContext& context, const std::string& output, const std::string& folder) {
  constexpr size_t kMostLines = 10;
  const PolicyView& policy = context.policy();
  std::vector<std::string> lines;
  for (const Denial& denial : hidden_paths_named_in(output, policy.places, policy.hidden(), folder)) {
    const std::string line = cat("policyc: ", describe(denial));
    if (output.find(line.substr(0, line.find('\n'))) != std::string::npos) continue;
    context.log("read", denial.target, {Decision::kDeny, denial.rule, denial.source});
    lines.push_back(line);
    if (lines.size() == kMostLines) break;
  }
  return lines;
}

}  // namespace policyc
