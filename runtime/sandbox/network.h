// The sandbox's network: loopback and nothing else, with the sockets that the proxy serves from outside.
#pragma once

#include <cstdint>

#include "runtime/proxy/proxy.h"

namespace policyc {

struct SandboxNetwork {
  ProxySockets sockets;
  uint16_t proxy_port = 0;
  uint64_t cookie = 0;  ///< Tells this namespace's sockets from any that the command was handed.
};

/// Call it inside the new network namespace. Allocates nothing. False, with errno set, on failure.
bool open_sandbox_network(SandboxNetwork& network);

/// The SO_NETNS_COOKIE of a socket; 0 if it is not one.
uint64_t network_cookie(int socket);

}  // namespace policyc
