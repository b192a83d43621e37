// The sandbox's only way out. It runs outside, on one thread of its own, and serves sockets that were opened inside.
#pragma once

#include <cstdint>
#include <memory>

#include "base/unique_fd.h"
#include "state/denial.h"

namespace policyc {

class Authority;
class LivePolicy;
class NetworkPolicy;
class Secrets;
struct Doors;
struct Endpoint;
struct Policy;

struct ProxySockets {
  UniqueFd stream;  ///< A listening TCP socket, for HTTP, CONNECT and SOCKS5 alike. None if clients are adopted.
  UniqueFd dns;     ///< A bound UDP socket, or one of a pair.
};

/// The SOCKS5 command by which the supervisor passes on a `connect` from a client that ignores the proxy variables.
/// It sends greeting and request at once, always with an address, and reads exactly 2 + 10 bytes back.
inline constexpr uint8_t kSocksRedirected = 0x80;

class Proxy {
 public:
  /// Starts serving. `policy` must outlive the proxy. With no doors, loopback is only the host's.
  /// So must `authority` and `secrets`, which only a policy with request rules or credentials needs,
  /// `live`, without which approvals are not followed, and `whole`, without which no server's certificate is trusted.
  Proxy(const NetworkPolicy& policy, ProxySockets sockets, DenialSink report, const Doors* doors = nullptr,
        Authority* authority = nullptr, const Secrets* secrets = nullptr, LivePolicy* live = nullptr,
        const Policy* whole = nullptr);
  /// Lets data that is already on its way out leave, for a bounded time, then closes every connection.
  ~Proxy();
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  /// Offers the command's server at `port` on the host's loopback, then closes `done`.
  void publish(uint16_t port, UniqueFd done);
  /// Serves a socket that listens inside. Its clients speak no proxy protocol, and mean the address that they dialled.
  void forward(UniqueFd listener);
  /// Serves one client, on a socket of any family. With `dialled`, it is as those of `forward`. False if too many wait.
  bool adopt(UniqueFd client, const Endpoint* dialled);

 private:
  struct Server;
  std::unique_ptr<Server> server_;
};

}  // namespace policyc
