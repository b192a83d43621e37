#include "runtime/sandbox/network.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/error.h"

namespace policyc {
namespace {

constexpr uint16_t kDnsPort = 53;

template <typename Address>
bool bind_to(const UniqueFd& socket, const Address& address) {
  return socket && bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

sockaddr_in loopback_address(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

/// Serves IPv4 and IPv6 alike, where the kernel has both.
UniqueFd listen_for_proxy_clients() {
  UniqueFd listener(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!bind_to(listener, sockaddr_in6{.sin6_family = AF_INET6})) {
    listener = UniqueFd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!bind_to(listener, loopback_address(0))) fail_to("open the proxy's socket");
  }
  must(listen(listener.get(), SOMAXCONN), "open the proxy's socket");
  return listener;
}

}  // namespace

SandboxNetwork open_sandbox_network() {
  SandboxNetwork network;
  UniqueFd& dns = network.sockets.dns;
  dns = UniqueFd(must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open the DNS stub's socket"));
  ifreq loopback{{"lo"}, {}};
  loopback.ifr_flags = IFF_UP;
  must(ioctl(dns.get(), SIOCSIFFLAGS, &loopback), "bring up the sandbox's loopback");
  // With no IPv4 address but 127.0.0.1, getaddrinfo takes the machine to have no IPv4 at all.
  ifreq alias{{"lo:1"}, {}};
  *reinterpret_cast<sockaddr_in*>(&alias.ifr_addr) = {AF_INET, 0, {htonl(INADDR_LOOPBACK + 1)}};
  must(ioctl(dns.get(), SIOCSIFADDR, &alias), "give the sandbox an address");
  if (!bind_to(dns, loopback_address(kDnsPort))) fail_to("open the DNS stub's socket");

  network.sockets.stream = listen_for_proxy_clients();
  sockaddr_in6 bound{};  // The port is at the same place in an IPv4 address.
  socklen_t size = sizeof bound;
  must(getsockname(network.sockets.stream.get(), reinterpret_cast<sockaddr*>(&bound), &size), "find the proxy's port");
  network.proxy_port = ntohs(bound.sin6_port);
  network.cookie = network_cookie(dns.get());
  if (network.cookie == 0) fail_to("identify the sandbox's network");
  return network;
}

uint64_t network_cookie(int socket) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size);
  return cookie;
}

}  // namespace policyc
