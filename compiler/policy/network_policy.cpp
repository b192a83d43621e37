#include "compiler/policy/network_policy.h"

#include <algorithm>

#include "base/text.h"

namespace policyc {
namespace {

constexpr AddressRange v4_range(uint8_t a, uint8_t b, uint8_t c, uint8_t d, int bits) {
  return {Address::v4(a, b, c, d), 96 + bits};
}

constexpr std::string_view kMetadataAddress = "a cloud metadata address";

constexpr GuardedRange kGuardedRanges[] = {
    {v4_range(169, 254, 169, 254, 32), kMetadataAddress},
    {v4_range(169, 254, 170, 2, 32), kMetadataAddress},                                                // AWS ECS
    {v4_range(169, 254, 170, 23, 32), kMetadataAddress},                                               // AWS EKS
    {v4_range(168, 63, 129, 16, 32), kMetadataAddress},                                                // Azure
    {v4_range(100, 100, 100, 200, 32), kMetadataAddress},                                              // Alibaba Cloud
    {v4_range(192, 0, 0, 192, 32), kMetadataAddress},                                                  // Oracle Cloud
    {{{{0xfd, 0x00, 0x0e, 0xc2}}, 32}, kMetadataAddress},                                              // AWS
    {{{{0xfd, 0x20, 0x00, 0xce}}, 64}, kMetadataAddress},                                              // Google Cloud
    {{{{0xfd, 0x00, 0x00, 0xc1, 0, 0, 0, 0, 0, 0, 0, 0, 0xa9, 0xfe, 0xa9, 0xfe}}}, kMetadataAddress},  // Oracle Cloud
    {{{{0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x01}}}, kMetadataAddress},     // Akamai
    {{{{0xfd, 0x00, 0x00, 0x42, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x42}}}, kMetadataAddress},           // Scaleway
    {v4_range(127, 0, 0, 0, 8), "a loopback address"},
    {{kLoopbackV6, 128}, "a loopback address"},
    {v4_range(0, 0, 0, 0, 8), "an unspecified address"},
    {{{}, 128}, "an unspecified address"},
    {v4_range(169, 254, 0, 0, 16), "a link-local address"},
    {{{{0xfe, 0x80}}, 10}, "a link-local address"},
    {v4_range(224, 0, 0, 0, 4), "a multicast address"},
    {{{{0xff}}, 8}, "a multicast address"},
    {v4_range(255, 255, 255, 255, 32), "a broadcast address"},
};

constexpr AddressRange kPrivateRanges[] = {
    v4_range(10, 0, 0, 0, 8),
    v4_range(172, 16, 0, 0, 12),
    v4_range(192, 168, 0, 0, 16),
    v4_range(100, 64, 0, 0, 10),
    {{{0xfc}}, 7},
    {{{0xfe, 0xc0}}, 10},
};

std::optional<GuardedRange> guard_of(const Address& address, std::span<const Address> own) {
  for (const GuardedRange& guard : kGuardedRanges) {
    if (guard.range.contains(address)) return guard;
  }
  // A service that listens on every interface answers here as it does on loopback.
  if (std::ranges::find(own, address) != own.end()) return GuardedRange{{address}, "an address of this machine"};
  return std::nullopt;
}

bool is_private_address(const Address& address) {
  return std::ranges::any_of(kPrivateRanges, [&](const AddressRange& range) { return range.contains(address); });
}

bool lifts_guard(const HostRule& rule, const GuardedRange& guard) {
  return rule.kind == HostRule::Kind::kLocalhost ||
         (rule.kind == HostRule::Kind::kRange && rule.range.bits >= guard.range.bits);
}

bool covers_port(const HostRule& rule, uint16_t port) { return rule.port == kAnyPort || rule.port == port; }

bool may_name(const HostRule& rule, const Host& host) {
  if (rule.matches(host)) return true;
  if (const std::optional<Address> address = host.address()) return rule.matches(address->unwrapped());
  return host.is_localhost() && (rule.matches(kLoopbackV4) || rule.matches(kLoopbackV6));
}

/// The other addresses by which a client would get to what `deny` shuts: a server on every interface answers on all of
/// 127/8, and the kernel takes an unspecified address for loopback.
std::vector<AddressRange> also_denied_by(const HostRule& deny) {
  std::vector<AddressRange> ranges;
  if (deny.kind == HostRule::Kind::kLocalhost) ranges.push_back(v4_range(127, 0, 0, 0, 8));
  for (const auto& [loopback, unspecified] : {std::pair(kLoopbackV4, Address::v4(0, 0, 0, 0)), {kLoopbackV6, {}}}) {
    if (deny.matches(loopback) && !deny.matches(unspecified)) ranges.push_back({unspecified});
  }
  return ranges;
}

Verdict host_allowed_by(const HostRule& rule) { return {Decision::kAllow, rule.rule.str(), rule.rule.origin.str()}; }

Verdict host_denied_by(const HostRule& rule) {
  Verdict verdict{Decision::kDeny, rule.rule.str(), rule.rule.origin.str()};
  if (rule.rule.origin.layer != Layer::kAdministrator) {
    verdict.remedy = cat("remove ", in_quotes(rule.rule.text), " from network.deny in ", verdict.source);
  }
  return verdict;
}

constexpr const char* kNotAllowedHost = "not an allowed host";

}  // namespace

std::span<const GuardedRange> guarded_ranges() { return kGuardedRanges; }

std::span<const AddressRange> private_ranges() { return kPrivateRanges; }

NetworkPolicy::NetworkPolicy(const NetworkSettings& settings) : http_(settings), allow_key_(settings.allow_key) {
  for (const Rule& rule : settings.allow) allow_.push_back(HostRule::compile(rule));
  for (const Rule& rule : settings.deny) {
    const HostRule deny = HostRule::compile(rule);
    deny_.push_back(deny);
    for (const AddressRange& range : also_denied_by(deny)) {
      deny_.push_back({HostRule::Kind::kRange, {}, range, deny.port, rule});
    }
  }
}

Verdict NetworkPolicy::host(std::string_view host_and_optional_port) const {
  if (const auto target = Endpoint::parse(host_and_optional_port)) return endpoint(*target);
  return {Decision::kDeny, "not a valid host name or address", std::string(kBuiltIn)};
}

Verdict NetworkPolicy::endpoint(const Endpoint& target) const {
  if (const HostRule* deny = denying(target.host, target.port)) return host_denied_by(*deny);
  if (target.port == kAnyPort) {
    // The best port is one that a rule names, or else any that none does, which is what kAnyPort matches below.
    for (const HostRule& rule : allow_) {
      if (rule.port == kAnyPort || !may_name(rule, target.host)) continue;
      if (Verdict verdict = endpoint({target.host, rule.port}); verdict.allowed()) return verdict;
    }
  }
  if (target.host.address()) return judge_address(target, *target.host.address(), {});
  if (target.host.is_localhost()) {
    const Verdict second = endpoint({Host(kLoopbackV6), target.port});
    return second.allowed() ? second : endpoint({Host(kLoopbackV4), target.port});
  }
  for (const HostRule& rule : allow_) {
    if (covers_port(rule, target.port) && rule.matches(target.host)) return host_allowed_by(rule);
  }
  return host_unlisted(kNotAllowedHost, target);
}

Verdict NetworkPolicy::dial(const Endpoint& target, const Address& address, std::span<const Address> own) const {
  if (Verdict verdict = endpoint(target); !verdict.allowed()) return verdict;
  for (const HostRule& rule : deny_) {
    const bool matches = rule.matches(address) || rule.matches(address.unwrapped());
    if (matches && covers_port(rule, target.port)) return host_denied_by(rule);
  }
  return judge_address(target, address, own);
}

Verdict NetworkPolicy::host_unlisted(std::string reason, const Endpoint& missing) const {
  const bool is_localhost = missing.host.address() == kLoopbackV4 || missing.host.address() == kLoopbackV6;
  const Endpoint entry = is_localhost ? Endpoint{Host::parse("localhost").value(), missing.port} : missing;
  return {Decision::kDeny, std::move(reason), std::string(kBuiltIn), policy_line(allow_key_, entry.str())};
}

const HostRule* NetworkPolicy::denying(const Host& host, uint16_t port) const {
  const auto found =
      std::ranges::find_if(deny_, [&](const HostRule& rule) { return covers_port(rule, port) && rule.matches(host); });
  return found == deny_.end() ? nullptr : &*found;
}

Verdict NetworkPolicy::judge_address(const Endpoint& target, const Address& address,
                                     std::span<const Address> own) const {
  const Address judged = address.unwrapped();
  auto guard = guard_of(judged, own);
  if (!guard) guard = guard_of(address, own);
  bool too_broad = false;
  for (const HostRule& rule : allow_) {
    if (!covers_port(rule, target.port) || !(rule.matches(judged) || rule.matches(target.host))) continue;
    const bool opens = guard ? rule.matches(judged) && lifts_guard(rule, *guard)
                             : rule.kind != HostRule::Kind::kAny || !is_private_address(judged);
    if (opens) return host_allowed_by(rule);
    too_broad = true;
  }
  if (!too_broad) return host_unlisted(kNotAllowedHost, {Host(judged), target.port});
  const std::string subject = target.host.address() ? "it is " : cat("it resolves to ", judged.str(), ", ");
  if (!guard) return host_unlisted(cat(subject, "a private address, which \"*\" does not cover"), target);
  return host_unlisted(cat(subject, guard->what, ", which must be listed itself"), {Host(judged), target.port});
}

}  // namespace policyc
