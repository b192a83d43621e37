#include "compiler/policy/http_policy.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "compiler/policy/environment_policy.h"

namespace policyc {
namespace {

HostRule host_of_entry(const Rule& entry, const std::string& text) {
  Rule written = entry;
  written.text = text;
  HostRule host = HostRule::compile(written);
  host.rule = entry;
  return host;
}

bool is_on_loopback(const Host& host) {
  return host.is_localhost() || (host.address() && host.address()->is_loopback());
}

bool names_port(const HostRule& rule, const Endpoint& target) {
  return rule.port == kAnyPort || target.port == kAnyPort || rule.port == target.port;
}

/// `localhost` is also each of its addresses.
bool names_host(const HostRule& rule, const Host& host) {
  return rule.matches(host) || (host.is_localhost() && (rule.matches(kLoopbackV4) || rule.matches(kLoopbackV6)));
}

}  // namespace

std::string remedy_for_request(const Rule& restricting, const Endpoint& target, std::string_view method,
                               const RequestPath& path) {
  if (restricting.origin.layer == Layer::kAdministrator || http_method_problem(method)) return {};
  const bool is_usual_port = !is_on_loopback(target.host);
  Rule wanted{"network.http"};
  wanted.fields = {{"host", {is_usual_port ? target.host.str() : target.str()}, false},
                   {"methods", {std::string(method)}, true},
                   {"paths", {path.path()}, true}};
  return restricting.group == 0 ? wanted.str() : cat(wanted.str(), " in ", printable(restricting.origin.file));
}

bool RequestRule::restricts(const Endpoint& target) const {
  if (!is_on_loopback(target.host)) return host.matches(target.host);
  return host.kind != HostRule::Kind::kAny && names_host(host, target.host) && names_port(host, target);
}

bool RequestRule::matches(const Endpoint& target, std::string_view method, const RequestPath& path) const {
  return restricts(target) && names_port(host, target) &&
         (methods.empty() || std::ranges::count(methods, method) > 0) &&
         (paths.empty() || std::ranges::any_of(paths, [&](const std::string& wanted) { return path.matches(wanted); }));
}

bool CredentialRule::goes_to(const Endpoint& target) const {
  return std::ranges::any_of(
      hosts, [&](const HostRule& host) { return host.matches(target.host) && names_port(host, target); });
}

HttpPolicy::HttpPolicy(const NetworkSettings& settings) {
  for (const Rule& rule : settings.http) {
    rules_.push_back({host_of_entry(rule, rule.text), rule.field("methods"), rule.field("paths")});
  }
  for (const Rule& rule : settings.credentials) {
    CredentialRule& credential = credentials_.emplace_back(CredentialRule{rule.text, {}, rule});
    for (const std::string& host : rule.field("hosts")) credential.hosts.push_back(host_of_entry(rule, host));
  }
}

const RequestRule* HttpPolicy::restricting(const Endpoint& target) const {
  const auto found = std::ranges::find_if(rules_, [&](const RequestRule& rule) { return rule.restricts(target); });
  return found == rules_.end() ? nullptr : &*found;
}

bool HttpPolicy::inspects(const Endpoint& target) const {
  return restricting(target) != nullptr ||
         std::ranges::any_of(credentials_, [&](const CredentialRule& rule) { return rule.goes_to(target); });
}

Verdict HttpPolicy::request(const Endpoint& target, std::string_view method, const RequestPath& path) const {
  Verdict verdict{Decision::kAllow, "the host has no http rules", std::string(kBuiltIn)};
  std::set<int> satisfied;
  for (const RequestRule& rule : rules_) {
    const Rule& entry = rule.host.rule;
    if (satisfied.contains(entry.group) || !rule.matches(target, method, path)) continue;
    if (satisfied.empty()) verdict = {Decision::kAllow, entry.str(), entry.origin.str()};
    satisfied.insert(entry.group);
  }
  // The highest layer's refusal is the one to name, as no lower one can lift it.
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
    const Rule& entry = rule->host.rule;
    if (satisfied.contains(entry.group) || !rule->restricts(target)) continue;
    return {Decision::kDeny, cat("no network.http rule for ", printable(entry.text), " matches it"), entry.origin.str(),
            remedy_for_request(entry, target, method, path)};
  }
  return verdict;
}

std::optional<std::string> http_method_problem(std::string_view text) {
  const auto is_allowed = [](char letter) { return (letter >= 'A' && letter <= 'Z') || letter == '-'; };
  if (text == "CONNECT") return "a tunnel cannot be judged, so CONNECT is never passed on";
  if (!text.empty() && text.size() <= 32 && std::ranges::all_of(text, is_allowed)) return std::nullopt;
  return R"(write a method in capitals, such as "GET"; leave out `methods` to allow all)";
}

std::optional<std::string> credential_host_problem(std::string_view text) {
  if (auto problem = host_rule_problem(text)) return problem;
  const HostRule rule = HostRule::compile({"", std::string(text)});
  const bool is_many =
      rule.kind == HostRule::Kind::kAny || (rule.kind == HostRule::Kind::kRange && rule.range.bits < 128);
  if (is_many) return "a credential goes only to hosts that are named; write a host or *.domain";
  return std::nullopt;
}

std::optional<std::string> credential_variable_problem(std::string_view text) {
  if (text.find_first_of("*?[") != std::string_view::npos) return "write one variable's name, without wildcards";
  return variable_pattern_problem(text);
}

}  // namespace policyc
