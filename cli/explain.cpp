// `policyc explain`: asks the policy one question, and shows the rule behind the answer.
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"

namespace policyc {
namespace {

/// A quoted "~/x" means what it does in a policy.
std::string asked_path(const std::string& target, const Places& places) {
  const bool in_home = target == "~" || target.starts_with("~/");
  return resolve_path(disk(), in_home ? places.home + target.substr(1) : absolute_path(target)).path;
}

Verdict answer_question(const Policy& policy, std::string_view question, const std::string& target) {
  if (question == "host") return policy.network.host(target);
  return question == "read" ? policy.files.read(target) : policy.files.write(target);
}

std::string verdict_as_json(const Verdict& verdict, const std::string& target) {
  return cat(R"({"decision": )", in_quotes(to_string(verdict.decision)), R"(, "rule": )", in_quotes(verdict.rule),
             R"(, "source": )", in_quotes(verdict.source), R"(, "target": )", in_quotes(target),
             verdict.remedy.empty() ? "" : cat(R"(, "remedy": )", in_quotes(verdict.remedy)), "}\n");
}

std::string verdict_as_text(const Verdict& verdict, std::string_view question, const std::string& target) {
  std::string text = cat(to_string(verdict.decision), ": ", question, ' ', printable(target),
                         "\n  rule: ", verdict.rule, "\n  source: ", verdict.source, '\n');
  if (!verdict.remedy.empty()) text += cat("  to allow it: ", verdict.remedy, '\n');
  return text;
}

}  // namespace

int explain_command(const ExplainOptions& options) {
  const Policy policy = load_policy(options.policy);
  const std::string target = options.question == "host" ? options.target : asked_path(options.target, policy.places);
  const Verdict verdict = answer_question(policy, options.question, target);
  print(options.json ? verdict_as_json(verdict, target) : verdict_as_text(verdict, options.question, target));
  return 0;
}

}  // namespace policyc
