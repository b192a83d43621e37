// Sends a TCP connection to the proxy in place of its destination, for clients that ignore the proxy variables. The
// supervisor asks for the destination as any SOCKS client could, so the proxy's check is the only one that counts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/supervisor/admission.h"
#include "runtime/supervisor/call.h"

namespace policyc {

struct ProxyAddress {
  uint16_t port;
  Admission* admission;  ///< Only on the host's network.
};

struct Destination {
  std::string address;  ///< 4 or 16 bytes. An IPv4-mapped address has 4.
  uint16_t port = 0;

  bool is_loopback() const;
  /// Whether the DNS stub handed it out.
  bool is_stand_in() const;
  std::string str() const;
};

/// Nothing if `address` is not a whole address of the socket's own family.
std::optional<Destination> parse_destination(int socket, const std::string& address);

/// Returns 0, or the errno for the caller, whose socket is then unconnected again.
int redirect(const Call& call, int socket, const Destination& destination, const ProxyAddress& proxy);
/// Connects `socket` to the proxy, for a client that speaks to it. Returns 0 or an errno.
int connect_to_proxy(const Call& call, int socket, const Destination& destination, const ProxyAddress& proxy);

/// A port on loopback, in the form that suits `socket` and stands in best for `destination`.
std::string loopback_address_for(int socket, const Destination& destination, uint16_t port);

/// connect(), waiting as the caller would.
long connect_for(const Call& call, int socket, const std::string& address);

/// An integer option at SOL_SOCKET, or -1.
int socket_option(int socket, int name);
bool is_unconnected(int tcp_socket);
/// Whether a non-blocking connect on loopback has already failed. If so, the socket is made ready for another.
bool was_refused_at_once(int tcp_socket);

}  // namespace policyc
