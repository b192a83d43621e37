// `connect`, `bind` and `listen`. The supervisor always connects the command's socket itself, from its own copy of the
// address.
#pragma once

#include <cstdint>

#include "runtime/sandbox/network.h"
#include "runtime/supervisor/admission.h"
#include "runtime/supervisor/doorkeeper.h"
#include "runtime/supervisor/guard.h"
#include "runtime/supervisor/host_network.h"
#include "runtime/supervisor/unix_sockets.h"

namespace policyc {

class SocketCalls {
 public:
  SocketCalls(Guard& guard, const SandboxNetwork& network, ServerRequests launcher)
      : guard_(guard),
        unix_(guard),
        host_(network.dns_port),
        doorkeeper_([this](uint16_t port) { return port != proxy_port_ && is_own_port(port); }, std::move(launcher)),
        admission_(network.dead_end.get()),
        proxy_port_(network.proxy_port),
        network_cookie_(network.cookie) {}

  Reply socket(const Call& call) { return host_.make_socket(call); }
  Reply connect(const Call& call);
  Reply bind(const Call& call);
  Reply listen(const Call& call);

 private:
  /// Whether whatever listens on this loopback port is the sandbox's.
  bool is_own_port(uint16_t port) const {
    return !guard_.shares_host() || port == proxy_port_ || host_.is_own_server(port);
  }
  Reply bind_on_host(const Call& call);
  Reply refuse_abstract_socket() const;
  Reply connect_socket(const Call& call, int socket);
  Reply connect_ip(const Call& call, int socket, const std::string& address);

  Guard& guard_;
  UnixSockets unix_;
  HostNetwork host_;
  Doorkeeper doorkeeper_;
  Admission admission_;
  uint16_t proxy_port_;
  uint64_t network_cookie_;
};

}  // namespace policyc
