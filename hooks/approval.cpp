#include "hooks/approval.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "hooks/shell/literal_words.h"

namespace policyc {
namespace {

/// One of the hosts that a rule matches. None for `*`.
std::optional<Host> sample_host(const HostRule& rule) {
  if (rule.kind == HostRule::Kind::kAny) return std::nullopt;
  if (rule.kind == HostRule::Kind::kRange) return Host(rule.range.first);
  const std::string_view name = split_port(rule.rule.text).host;
  return Host::parse(name.starts_with('*') ? cat('a', name.substr(1)) : std::string(name));
}

std::string what_approval_does(const ApprovalRequest& request, const Places& places) {
  const std::string workspace = printable(places.workspace);
  if (request.revoke) return cat("This withdraws the approval of ", request.host, " in ", workspace, '.');
  std::string text = cat("This lets sandboxed commands in ", workspace, " send data to ", request.host,
                         " and fetch from it, until you revoke that.");
  const HostRule rule = HostRule::compile({.text = request.host});
  for (const GuardedRange& guard : guarded_ranges()) {
    if (rule.kind != HostRule::Kind::kRange || !guard.range.contains(rule.range.first)) continue;
    text += cat(" It is ", guard.what, '.');
    break;
  }
  if (request.save == "user") text += " It also adds the host to your own policy, for EVERY workspace.";
  if (request.save == "project") text += " It also adds the host to the project's policy.";
  return text;
}

}  // namespace

std::string ApprovalRequest::command() const {
  return cat("policyc allow ", revoke ? "--revoke " : "", shell_word(host), save.empty() ? "" : " --save ", save);
}

std::string approvable_host(std::string_view text) {
  std::optional<std::string> problem = host_rule_problem(text);
  if (!problem && split_port(text).host == "*") problem = "name a host; only a policy file can allow them all";
  if (!problem && text.starts_with('-')) problem = "a host does not start with a hyphen";
  if (problem) throw Error(cat("cannot approve ", in_quotes(text.substr(0, 300)), ": ", *problem));
  const std::optional<Endpoint> endpoint = Endpoint::parse(text);
  return endpoint ? endpoint->str() : ascii_lower(text);
}

bool covers_hosts(const HostRule& outer, const HostRule& inner) {
  using Kind = HostRule::Kind;
  if (outer.kind == Kind::kAny) return true;
  const std::optional<Host> sample = sample_host(inner);
  if (!sample || !outer.matches(*sample)) return false;
  if (inner.kind == Kind::kSubdomains) return outer.kind == Kind::kSubdomains;
  return inner.kind != Kind::kRange || inner.range.bits >= outer.range.bits;
}

std::optional<std::string> why_approval_is_void(const NetworkSettings& network, const std::string& host) {
  const HostRule wanted = HostRule::compile({.text = host});
  for (const Rule& rule : network.deny) {
    const HostRule deny = HostRule::compile(rule);
    if ((deny.port == kAnyPort || deny.port == wanted.port) && covers_hosts(deny, wanted)) {
      return cat(host, " is denied by ", rule.str(), " (", rule.origin.str(), "), which no approval lifts");
    }
  }
  return std::nullopt;
}

std::optional<ApprovalRequest> read_approval(std::string_view script, std::string_view executable) {
  constexpr std::string_view kJoinedStreams = " 2>&1";  // Models add it by habit.
  script = trim(script);
  if (!script.starts_with("policyc") && !script.starts_with(executable)) return std::nullopt;
  if (script.ends_with(kJoinedStreams)) script.remove_suffix(kJoinedStreams.size());
  const std::vector<std::string> words = literal_shell_words(script).value_or(std::vector<std::string>());
  if (words.size() < 3 || (words[0] != "policyc" && words[0] != executable) || words[1] != "allow") return std::nullopt;

  ApprovalRequest request;
  for (size_t i = 2; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string flag = word.substr(0, word.find('='));
    if (flag == "--save" || flag == "--workspace") {
      if (flag == word && ++i == words.size()) return std::nullopt;
      if (flag == "--save") request.save = flag == word ? words[i] : word.substr(flag.size() + 1);
    } else if (word == "--revoke") {
      request.revoke = true;
    } else if (word.empty() || word.starts_with('-') || !request.host.empty()) {
      return std::nullopt;
    } else {
      request.host = word;
    }
  }
  const bool can_save = !request.revoke && (request.save == "user" || request.save == "project");
  if (request.host.empty() || (!request.save.empty() && !can_save)) return std::nullopt;
  request.host = approvable_host(request.host);
  return request;
}

Judgement judge_approval(const PolicyView& policy, const ApprovalRequest& request) {
  Judgement judgement = judge_script(policy, request.command(), policy.places.workspace, false);
  if (judgement.verdict.decision == Decision::kDeny) return judgement;
  if (const auto why = request.revoke ? std::nullopt : why_approval_is_void(policy.settings.network, request.host)) {
    return {{Decision::kDeny, *why, std::string(kBuiltIn)}, *why + '.'};
  }
  return {{Decision::kAsk, "only a person may approve a host", std::string(kBuiltIn)},
          what_approval_does(request, policy.places)};
}

}  // namespace policyc
