// The sandbox's network: loopback and nothing else, with the sockets that the proxy serves from outside.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/proxy/proxy.h"

namespace policyc {

struct SandboxNetwork {
  ProxySockets sockets;
  uint16_t proxy_port = 0;
  uint16_t dns_port = 0;  ///< Only on the host's network, where the stub cannot have port 53.
  uint64_t cookie = 0;    ///< Tells this namespace's sockets from any that the command was handed.
  /// Only on the host's network: a second listener on the proxy's port, which never accepts. It must outlive the proxy.
  UniqueFd dead_end;
};

/// Call it inside the new network namespace. Allocates nothing. False, with errno set, on failure.
bool open_sandbox_network(SandboxNetwork& network);

/// The same sockets on the host's loopback, for a sandbox with no network of its own. If there is a `dead_end`, it gets
/// every client so far. Throws.
SandboxNetwork open_host_network();

/// Where a connection on loopback comes from.
constexpr uint32_t tcp_source(bool is_v6, uint16_t port) { return (is_v6 ? 6U : 4U) << 16 | port; }
/// Has the kernel give the proxy only new connections from `sources`. False, with errno set, on failure.
bool accept_only_from(int dead_end, const std::vector<uint32_t>& sources);

/// Keeps an IP socket to the loopback device, whatever address it gets. Undoing that takes a capability.
bool tie_to_loopback(int socket);
/// A TCP server on `port`, or on a free one, for IPv4 and IPv6 alike where the kernel has both. None, with errno set,
/// on failure.
UniqueFd listen_on_loopback(uint16_t port = 0);
/// Makes every IPv4 address one of the loopback's, so that such a server gets the clients of any host. Throws.
void take_every_address();
uint16_t port_of(int socket);

/// The SO_NETNS_COOKIE of a socket; 0 if it is not one.
uint64_t network_cookie(int socket);

}  // namespace policyc
