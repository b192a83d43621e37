// What the proxy needs to know about the machine outside the sandbox. Nothing here sends a packet.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/host.h"

namespace policyc {

struct HostsEntry {
  Address address;
  Host name;
};

std::vector<HostsEntry> parse_hosts_file(std::string_view text);

/// /etc/hosts, read again whenever it changes.
class HostsFile {
 public:
  std::vector<Address> addresses_of(const Host& name);
  std::vector<Host> names_of(const Address& address);

 private:
  void refresh();

  std::string stamp_;
  std::vector<HostsEntry> entries_;
};

std::optional<Address> address_in(const sockaddr* socket_address);

/// The addresses of this machine's interfaces. Throws.
std::vector<Address> own_addresses();
std::string own_host_name();

/// Whether `table`, in the format of /proc/net/tcp or tcp6, has a socket that listens on `port` of loopback.
bool table_has_loopback_listener(std::string_view table, uint16_t port);
bool has_loopback_listener(uint16_t port);
/// Every port of which that is true.
std::set<uint16_t> loopback_listeners();

}  // namespace policyc
