#include <algorithm>

#include "base/text.h"
#include "compiler/policy/network_policy.h"
#include "compiler/targets/export/draft.h"

namespace policyc {
namespace {

bool is_single_address(const HostRule& rule) { return rule.kind == HostRule::Kind::kRange && rule.range.bits == 128; }

/// The rule without its port. Empty if the target would refuse to load it.
std::string exported_host(const HostRule& rule, bool is_codex, bool is_deny) {
  const bool is_dotted = is_codex || rule.name.find('.') != std::string::npos;
  switch (rule.kind) {
    case HostRule::Kind::kAny:
      return is_codex != is_deny ? "*" : "";
    case HostRule::Kind::kName:
      return is_dotted ? rule.name : "";
    case HostRule::Kind::kSubdomains:
      return is_dotted ? "*." + rule.name : "";
    case HostRule::Kind::kLocalhost:
      return "localhost";
    case HostRule::Kind::kRange:
      break;
  }
  if (!is_single_address(rule)) return "";
  return rule.range.first.is_v4() ? rule.range.first.str() : cat('[', rule.range.first.str(), ']');
}

/// Whether `deny` matches every host that `allow` does, ports aside.
bool swallows_hosts(const HostRule& deny, const HostRule& allow) {
  if (deny.kind == HostRule::Kind::kAny) return true;
  if (is_single_address(allow)) return deny.matches(allow.range.first);
  if (allow.kind == HostRule::Kind::kSubdomains) {
    return deny.kind == HostRule::Kind::kSubdomains && ('.' + allow.name).ends_with('.' + deny.name);
  }
  const std::optional<Host> host = Host::parse(allow.name);
  return host && deny.matches(*host);
}

std::string with_exported_port(const std::string& host, uint16_t port) {
  return port == kAnyPort ? host : cat(host, ':', port);
}

}  // namespace

PortableHosts portable_hosts(ExportDraft& draft) {
  const NetworkSettings& network = draft.settings.network;
  const bool is_codex = draft.target == ExportTarget::kCodex;  // It ignores a port.
  PortableHosts hosts;

  Rules denies = network.deny;
  for (const Rule& rule : network.http) {
    draft.lose(Drift::kStricter, rule, "request rules are not exported, so the host is denied");
    denies.push_back(rule);
  }
  std::vector<HostRule> unsaid;
  for (const Rule& rule : denies) {
    const HostRule deny = HostRule::compile(rule);
    const std::string host = exported_host(deny, is_codex, true);
    if (host.empty()) {
      unsaid.push_back(deny);
    } else {
      add_once(hosts.deny, with_exported_port(host, is_codex ? kAnyPort : deny.port));
      if (is_codex && deny.port != kAnyPort) draft.lose(Drift::kStricter, rule, "Codex denies every port");
    }
    if (deny.kind != HostRule::Kind::kRange || (!host.empty() && !is_codex)) continue;
    if (draft.target != ExportTarget::kSandboxRuntime) {
      draft.lose(Drift::kLooser, rule, "an allowed name that resolves to such an address can be reached");
      continue;
    }
    add_once(hosts.denied_ranges, deny.range.str());
    if (deny.port != kAnyPort) draft.lose(Drift::kStricter, rule, "a range is denied on every port");
  }

  // A deny of loopback covers more addresses than it spells out, and the target would not know.
  const NetworkPolicy policy(network);
  for (const HostRule& allow : policy.allow_rules()) {
    if (!is_single_address(allow)) continue;
    for (const HostRule& deny : policy.deny_rules()) {
      if (!deny.matches(allow.range.first) || HostRule::compile(deny.rule).matches(allow.range.first)) continue;
      add_once(hosts.deny, with_exported_port(exported_host(allow, is_codex, true), is_codex ? kAnyPort : deny.port));
    }
  }

  for (const Rule& rule : network.allow) {
    const HostRule allow = HostRule::compile(rule);
    const std::string host = exported_host(allow, is_codex, false);
    const bool loses_port = is_codex && allow.port != kAnyPort;
    const bool is_local = allow.kind == HostRule::Kind::kLocalhost || allow.kind == HostRule::Kind::kRange;
    const auto stands_in_the_way = [&](const HostRule& deny) {
      const bool shares_port = is_codex || deny.port == kAnyPort || allow.port == kAnyPort || deny.port == allow.port;
      return shares_port && (allow.kind == HostRule::Kind::kAny || swallows_hosts(deny, allow));
    };
    if (host.empty()) {
      draft.lose(Drift::kStricter, rule, "left out, as the target takes no such pattern or range");
    } else if (const auto deny = std::ranges::find_if(unsaid, stands_in_the_way); deny != unsaid.end()) {
      draft.lose(Drift::kStricter, rule, cat("left out, as the target cannot say ", deny->rule.str()));
    } else if (loses_port && is_local) {
      draft.lose(Drift::kStricter, rule, "left out, as Codex would open every port of that machine");
    } else {
      add_once(hosts.allow, with_exported_port(host, is_codex ? kAnyPort : allow.port));
      if (loses_port) draft.lose(Drift::kLooser, rule, "Codex opens every port of an allowed host");
    }
  }
  return hosts;
}

}  // namespace policyc
