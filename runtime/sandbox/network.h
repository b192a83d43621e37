// The sandbox's network: loopback and nothing else, with the sockets that the proxy serves from outside.
#pragma once

#include <cstdint>

#include "runtime/proxy/proxy.h"

namespace policyc {

struct SandboxNetwork {
  ProxySockets sockets;
  uint16_t proxy_port = 0;
  uint16_t dns_port = 0;  ///< Only on the host's network, where the stub cannot have port 53.
  uint64_t cookie = 0;    ///< Tells this namespace's sockets from any that the command was handed.
};

/// Call it inside the new network namespace. Allocates nothing. False, with errno set, on failure.
bool open_sandbox_network(SandboxNetwork& network);

/// The same sockets on the host's loopback, for a sandbox with no network of its own. Throws.
SandboxNetwork open_host_network();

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
