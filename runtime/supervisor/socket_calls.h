// `connect`, `bind` and `listen`. The supervisor always connects the command's socket itself, from its own copy of the
// address.
#pragma once

#include <cstdint>

#include "runtime/supervisor/doorkeeper.h"
#include "runtime/supervisor/guard.h"
#include "runtime/supervisor/unix_sockets.h"

namespace policyc {

class SocketCalls {
 public:
  SocketCalls(Guard& guard, uint16_t proxy_port, uint64_t network_cookie, ServerRequests launcher)
      : guard_(guard),
        unix_(guard),
        doorkeeper_(proxy_port, std::move(launcher)),
        proxy_port_(proxy_port),
        network_cookie_(network_cookie) {}

  Reply connect(const Call& call);
  Reply bind(const Call& call);
  Reply listen(const Call& call);

 private:
  Reply connect_ip(const Call& call, int socket, const std::string& address) const;

  Guard& guard_;
  UnixSockets unix_;
  Doorkeeper doorkeeper_;
  uint16_t proxy_port_;
  uint64_t network_cookie_;
};

}  // namespace policyc
