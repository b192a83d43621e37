// `policyc explain`: asks the policy one question, and shows the rule behind the answer.
#include "cli/explain.h"

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "compiler/policy/written_request.h"
#include "hooks/judge.h"
#include "runtime/proxy/http_message.h"

namespace policyc {
namespace {

/// A quoted "~/x" means what it does in a policy.
std::string asked_path(const std::string& target, const Places& places, const std::string& folder) {
  const bool in_home = target == "~" || target.starts_with("~/");
  return resolve_path(disk(), in_home ? places.home + target.substr(1) : join_path(folder, target)).path;
}

Verdict answer_request(const NetworkPolicy& network, std::string_view request) {
  const std::vector<std::string_view> words = split(request, ' ');
  const bool has_method = words.size() == 2 && !http_method_problem(words[0]);
  const std::string_view url = has_method || words.size() == 1 ? words.back() : "";
  const bool is_secure = url.starts_with("https://");
  std::optional<HttpUrl> parts = split_http_url(url.substr(0, url.find('#')), is_secure ? "https://" : "http://");
  const auto target = parts ? Endpoint::parse(parts->authority, is_secure ? 443 : 80) : std::nullopt;
  if (!target) throw Error("write a request as 'GET https://host/path'");
  Verdict verdict = network.endpoint(*target);
  if (!verdict.allowed() || network.http().restricting(*target) == nullptr) return verdict;
  return judge_written_request(network.http(), *target, has_method ? words[0] : "GET", parts->path);
}

Verdict answer_question(const Policy& policy, std::string_view question, const std::string& target) {
  if (question == "host") return policy.network.host(target);
  if (question == "request") return answer_request(policy.network, target);
  return question == "read" ? policy.files.read(target) : policy.files.write(target);
}

std::string verdict_as_json(const Verdict& verdict, const std::string& target, std::string_view more = {}) {
  return cat(R"({"decision": )", in_quotes(to_string(verdict.decision)), R"(, "rule": )", in_quotes(verdict.rule),
             R"(, "source": )", in_quotes(verdict.source), R"(, "target": )", in_quotes(target),
             verdict.remedy.empty() ? "" : cat(R"(, "remedy": )", in_quotes(verdict.remedy)), more, "}\n");
}

Colour colour_of(Decision decision) {
  return decision == Decision::kAllow ? Colour::kGreen : decision == Decision::kAsk ? Colour::kYellow : Colour::kRed;
}

std::string verdict_as_text(const Verdict& verdict, std::string_view question, const std::string& target) {
  std::string text = cat(coloured(colour_of(verdict.decision), to_string(verdict.decision)), ": ", question, ' ',
                         printable(target), "\n  rule: ", verdict.rule, "\n  source: ", verdict.source, '\n');
  if (!verdict.remedy.empty()) text += cat("  to allow it: ", verdict.remedy, '\n');
  return text;
}

std::string judgement_as_json(const Judgement& judgement, const std::string& script) {
  std::vector<std::string> commands;
  for (std::vector<std::string> argv : judgement.commands) {
    for (std::string& word : argv) word = in_quotes(word);
    commands.push_back(cat('[', join(argv, ", "), ']'));
  }
  return verdict_as_json(
      judgement.verdict, script,
      cat(judgement.message.empty() ? "" : cat(R"(, "message": )", in_quotes(judgement.message)), R"(, "outside": )",
          judgement.runs_outside ? "true" : "false", R"(, "commands": [)", join(commands, ", "), ']'));
}

std::string judgement_as_text(const Judgement& judgement, const std::string& script) {
  std::string text = verdict_as_text(judgement.verdict, "command", script);
  for (std::vector<std::string> argv : judgement.commands) {
    for (std::string& word : argv) word = shell_word(word);
    text += cat("  runs: ", printable(join(argv, " ")), '\n');
  }
  if (!judgement.message.empty()) text += cat("  message: ", judgement.message, '\n');
  return text;
}

}  // namespace

Explanation explain_question(const Policy& policy, std::string_view question, const std::string& target,
                             const std::string& folder) {
  if (question == "command") {
    const auto files = [&]() -> const FilePolicy& { return policy.files; };
    return {target, judge_script({policy.places, policy.settings, files, files}, target, folder)};
  }
  const bool is_path = question == "read" || question == "write";
  const std::string judged = is_path ? asked_path(target, policy.places, folder) : target;
  return {judged, {answer_question(policy, question, judged)}};
}

int explain_command(const ExplainOptions& options) {
  const Policy policy = load_policy(options.policy);
  const auto [target, judgement] = explain_question(policy, options.question, options.target, current_folder());
  if (options.question == "command") {
    print(options.json ? judgement_as_json(judgement, target) : judgement_as_text(judgement, target));
  } else {
    const Verdict& verdict = judgement.verdict;
    print(options.json ? verdict_as_json(verdict, target) : verdict_as_text(verdict, options.question, target));
  }
  return 0;
}

}  // namespace policyc
