#include "compiler/targets/kubernetes_network.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "compiler/policy/network_policy.h"
#include "compiler/targets/kubernetes_policy.h"

namespace policyc {
namespace {

constexpr std::string_view kClusterDnsRule = R"(    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
)";

std::string cidr_text(const AddressRange& range) {
  return cat(range.first.str(), '/', range.first.is_v4() ? range.bits - 96 : range.bits);
}

/// As in the proxy, a guarded range is opened only by a rule that lies within it.
std::string ip_block_yaml(const AddressRange& range, bool with_private) {
  std::vector<std::string> closed;
  const auto close = [&](const AddressRange& inner) {
    if (inner.bits > range.bits && range.contains(inner.first)) closed.push_back(cidr_text(inner));
  };
  for (const GuardedRange& guard : guarded_ranges()) close(guard.range);
  if (!with_private) std::ranges::for_each(private_ranges(), close);
  std::string yaml = cat("        - ipBlock:\n            cidr: ", manifest_string(cidr_text(range)), '\n');
  return closed.empty() ? yaml : cat(yaml, "            except: ", manifest_list(closed), '\n');
}

std::string ip_blocks_for(const HostRule& rule) {
  if (rule.kind == HostRule::Kind::kRange) return ip_block_yaml(rule.range, true);
  const bool with_private = rule.kind != HostRule::Kind::kAny;
  return ip_block_yaml({Address::v4(0, 0, 0, 0), 96}, with_private) + ip_block_yaml({{}, 0}, with_private);
}

}  // namespace

bool stays_in_pod(const HostRule& rule) {
  return rule.kind == HostRule::Kind::kLocalhost ||
         (rule.kind == HostRule::Kind::kRange && rule.range.first.is_loopback());
}

std::string pod_egress_yaml(const std::vector<HostRule>& allowed) {
  std::map<std::string, std::set<uint16_t>> ports_of;
  bool needs_dns = false;
  for (const HostRule& rule : allowed) {
    if (stays_in_pod(rule)) continue;
    ports_of[ip_blocks_for(rule)].insert(rule.port);
    needs_dns = needs_dns || rule.kind != HostRule::Kind::kRange;
  }
  if (ports_of.empty()) return "  egress: []\n";
  std::string yaml = cat("  egress:\n", needs_dns ? kClusterDnsRule : "");
  for (const auto& [blocks, ports] : ports_of) {
    std::vector<std::string> items;
    items.reserve(ports.size());
    for (const uint16_t port : ports) items.push_back(cat("{protocol: TCP, port: ", port, '}'));
    yaml += cat("    - to:\n", blocks, "      ports: [",
                ports.contains(kAnyPort) ? "{protocol: TCP}" : join(items, ", "), "]\n");
  }
  return yaml;
}

}  // namespace policyc
