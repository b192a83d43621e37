// The sandbox's name server, for clients that ignore the proxy variables. It asks no other server: an allowed name
// gets a stand-in address, which the proxy turns back into the name when a client connects to it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/policy/network_policy.h"
#include "state/denial.h"

namespace policyc {

/// Addresses from 198.18.0.0/15. One is never reused, so a client's cache cannot lead it to another host.
class StandIns {
 public:
  static constexpr size_t kCapacity = 32768;

  /// Nothing once the table is full.
  std::optional<Address> address_for(const Host& name);
  std::optional<Host> name_for(const Address& address) const;

 private:
  std::map<Address, Host> names_;
};

struct DnsAnswer {
  std::string packet;  ///< Empty when the query deserves none.
  std::optional<Denial> denial;
};

/// `own_name` is this machine's host name, which programs look up with no wish to connect.
DnsAnswer answer_dns_query(std::string_view query, const NetworkPolicy& policy, std::string_view own_name,
                           StandIns& stand_ins);

/// Whether `name` is localhost or beneath it, and so means loopback without being looked up (RFC 6761).
bool is_loopback_name(const Host& name);

}  // namespace policyc
