// One entry of `network.allow` or `network.deny`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/policy/host.h"
#include "compiler/policy/rule.h"

namespace policyc {

struct HostRule {
  enum class Kind : uint8_t {
    kAny,         ///< `*`
    kName,        ///< `example.com`
    kSubdomains,  ///< `*.example.com`, which leaves out example.com itself.
    kLocalhost,   ///< `localhost`, which is also 127.0.0.1 and ::1.
    kRange,       ///< `10.1.0.0/16`, or one address.
  };

  Kind kind = Kind::kName;
  std::string name;    ///< For kName and kSubdomains.
  AddressRange range;  ///< For kRange.
  uint16_t port = kAnyPort;
  Rule rule;

  /// Throws if the rule's text has a `host_rule_problem`.
  static HostRule compile(const Rule& rule);

  /// These two leave the port aside.
  bool matches(const Host& host) const;
  bool matches(const Address& address) const;
};

/// Why `text` cannot be a host in a policy, with what to write instead; nothing if it can.
std::optional<std::string> host_rule_problem(std::string_view text);

}  // namespace policyc
