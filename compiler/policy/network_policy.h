// Answers whether a host may be reached: for `explain`, the hook and the proxy alike.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "compiler/policy/host.h"
#include "compiler/policy/host_rule.h"
#include "compiler/policy/http_policy.h"
#include "compiler/policy/settings.h"

namespace policyc {

/// Addresses that a broad rule does not open.
struct GuardedRange {
  AddressRange range;
  std::string_view what;  ///< Such as "a loopback address".
};

/// Only a rule for addresses within one of these opens them. The first that holds an address counts.
std::span<const GuardedRange> guarded_ranges();
/// Every rule but `*` opens these, so that a company's mirror works by its name.
std::span<const AddressRange> private_ranges();

class NetworkPolicy {
 public:
  NetworkPolicy() = default;
  /// Throws if a rule has a `host_rule_problem`.
  explicit NetworkPolicy(const NetworkSettings& settings);

  /// As `endpoint`, from text. What is not a host is denied. With no port: whether some port is allowed.
  Verdict host(std::string_view host_and_optional_port) const;
  /// The first check, made before a name goes to any resolver.
  Verdict endpoint(const Endpoint& target) const;
  /// The whole check: whether `address`, which `target` is or resolved to, may be dialled. `own` holds the addresses
  /// of this machine's interfaces.
  Verdict dial(const Endpoint& target, const Address& address, std::span<const Address> own) const;

  const HttpPolicy& http() const { return http_; }
  const std::vector<HostRule>& allow_rules() const { return allow_; }
  const std::vector<HostRule>& deny_rules() const { return deny_; }

 private:
  Verdict host_unlisted(std::string reason, const Endpoint& missing) const;
  const HostRule* denying(const Host& host, uint16_t port) const;
  Verdict judge_address(const Endpoint& target, const Address& address, std::span<const Address> own) const;

  std::vector<HostRule> allow_;
  std::vector<HostRule> deny_;
  HttpPolicy http_;
  std::string allow_key_ = "network.allow";
};

}  // namespace policyc
