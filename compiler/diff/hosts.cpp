// Compares the hosts that can be reached, the addresses that a name may resolve to, and where credentials go.
#include <algorithm>

#include "base/text.h"
#include "compiler/diff/host_classes.h"

namespace policyc::diff {
namespace {

std::string identity_of(const HostRule& rule) {
  return cat(rule.rule.key, ' ', static_cast<int>(rule.kind), ' ', rule.name, ' ', rule.range.str(), ' ', rule.port);
}

/// The grants that were added and the denies that were removed.
HostRules loosening_rules(const NetworkPolicy& before, const NetworkPolicy& after) {
  std::set<std::string> known;
  for (const auto* rules : {&before.allow_rules(), &after.deny_rules()}) {
    for (const HostRule& rule : *rules) known.insert(identity_of(rule));
  }
  HostRules loosening;
  for (const auto* rules : {&after.allow_rules(), &before.deny_rules()}) {
    for (const HostRule& rule : *rules) {
      if (!known.contains(identity_of(rule))) loosening.push_back(&rule);
    }
  }
  return loosening;
}

/// Names with one signature are treated alike, whatever they resolve to.
std::set<std::string> name_signature(const Host& name, const HostRules& about, const std::set<const HostRule*>& old) {
  std::set<std::string> signature = {name.is_localhost() ? "localhost" : ""};
  for (const HostRule* rule : about) {
    signature.insert(cat(old.contains(rule), rule->rule.key, rule->kind == HostRule::Kind::kAny, ' ', rule->port));
  }
  return signature;
}

/// For a name that both policies allow.
void compare_dials(Comparison& comparison, const Host& name, const HostRules& about, const HostRules& rules) {
  const NetworkPolicy& before = comparison.before.network;
  const NetworkPolicy& after = comparison.after.network;
  for (const Address& address : address_classes(rules)) {
    if (name.is_localhost() && address != kLoopbackV4 && address != kLoopbackV6) continue;
    comparison.work.spend(rules.size());
    HostRules bearing = about;
    for (const HostRule* rule : rules) {
      if (rule->matches(address) || rule->matches(address.unwrapped())) bearing.push_back(rule);
    }
    for (const uint16_t port : port_classes(bearing)) {
      comparison.work.spend(2 * rules.size());
      const Endpoint target{name, port};
      const Verdict verdict = after.dial(target, address, {});
      if (!verdict.allowed() || !before.endpoint(target).allowed()) continue;
      const Finding finding{"host", target.str(), cat("if it resolves to ", address.str()),
                            before.dial(target, address, {}), verdict};
      const bool by_deny = finding.before.source != kBuiltIn;
      if (!finding.before.allowed()) comparison.add(finding, by_deny ? finding.before.rule : verdict.rule);
    }
  }
}

}  // namespace

void compare_hosts(Comparison& comparison) {
  const NetworkPolicy& before = comparison.before.network;
  const NetworkPolicy& after = comparison.after.network;
  const HostRules loosening = loosening_rules(before, after);
  if (loosening.empty() || after.allow_rules().empty()) return;
  const HostRules rules = reach_rules(comparison);
  std::set<const HostRule*> old;
  for (const auto* list : {&before.allow_rules(), &before.deny_rules()}) {
    for (const HostRule& rule : *list) old.insert(&rule);
  }
  std::set<std::set<std::string>> signatures;
  std::vector<std::pair<Host, HostRules>> names;
  for (const Host& host : host_classes(rules)) {
    const HostRules about = rules_about(host, rules, comparison.work);
    if (about.empty()) continue;
    if (!host.address() && signatures.insert(name_signature(host, about, old)).second) names.emplace_back(host, about);
    for (const uint16_t port : port_classes(about)) {
      comparison.work.spend(rules.size());
      const Endpoint target{host, port};
      const Finding finding{"host", target.str(), "", before.endpoint(target), after.endpoint(target)};
      if (finding.before.allowed() || !finding.after.allowed()) continue;
      comparison.add(finding, finding.before.source != kBuiltIn ? finding.before.rule : finding.after.rule);
    }
  }
  for (const auto& [name, about] : names) compare_dials(comparison, name, about, rules);

  // Such a deny cuts across the classes of the IPv4 addresses that it carries.
  for (const HostRule* rule : loosening) {
    const AddressRange& range = rule->range;
    if (!old.contains(rule) || rule->kind != HostRule::Kind::kRange || range.first == range.first.unwrapped()) continue;
    const bool is_kept = std::ranges::any_of(after.deny_rules(), [&](const HostRule& deny) {
      return deny.matches(range.first) && (deny.kind == HostRule::Kind::kAny || deny.range.bits <= range.bits) &&
             (deny.port == kAnyPort || deny.port == rule->port);
    });
    if (!is_kept) comparison.add_undecided("host", rule->rule, false, "its addresses carry IPv4 addresses");
  }
}

void compare_credentials(Comparison& comparison) {
  for (const CredentialRule& credential : comparison.after.network.http().credentials()) {
    std::vector<const CredentialRule*> earlier;
    HostRules rules;
    for (const HostRule& host : credential.hosts) rules.push_back(&host);
    for (const CredentialRule& other : comparison.before.network.http().credentials()) {
      if (other.variable != credential.variable) continue;
      earlier.push_back(&other);
      for (const HostRule& host : other.hosts) rules.push_back(&host);
    }
    for (const Host& host : host_classes(rules)) {
      const HostRules about = rules_about(host, rules, comparison.work);
      for (const uint16_t port : port_classes(about)) {
        comparison.work.spend(rules.size());
        const Endpoint target{host, port};
        const auto went_there = [&](const CredentialRule* other) { return other->goes_to(target); };
        if (!credential.goes_to(target) || std::ranges::any_of(earlier, went_there)) continue;
        const Verdict was = earlier.empty() ? by_default(Decision::kDeny, "not a credential")
                                            : by_rule(Decision::kDeny, earlier.front()->rule);
        comparison.add({"credential", cat(credential.variable, " to ", target.str()), "", was,
                        by_rule(Decision::kAllow, credential.rule)},
                       cat(credential.variable, ' ', identity_of(*about.front())));
      }
    }
  }
}

}  // namespace policyc::diff
