#include "runtime/supervisor/redirect.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>

#include "base/text.h"
#include "runtime/proxy/proxy.h"

namespace policyc {
namespace {

constexpr std::string_view kMappedPrefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);

template <typename T>
std::string raw_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

int connect_once(int socket, const std::string& address) {
  return connect(socket, reinterpret_cast<const sockaddr*>(address.data()), static_cast<socklen_t>(address.size()));
}

void disconnect(int socket) {
  connect_once(socket, raw_bytes(sockaddr{.sa_family = AF_UNSPEC}));
  socket_option(socket, SO_ERROR);  // Clears the reset that this leaves behind.
}

/// The proxy answers within about a second, so a signal can wait that long rather than have the connection made twice.
bool await_ready(const Call& call, int socket, short events) {
  pollfd watched{socket, events, 0};
  return call.wait_for([&] {
    while (poll(&watched, 1, -1) < 0) {
      if (errno != EINTR || !call.is_waiting()) return -1;
    }
    return 0;
  }) == 0;
}

int ask_proxy(const Call& call, int socket, const Destination& destination, const ProxyAddress& proxy) {
  if (const int error = connect_to_proxy(call, socket, destination, proxy); error != 0 && error != EINPROGRESS)
    return error;
  const char address_type = destination.address.size() == 4 ? 1 : 4;
  const std::string request = cat(std::string{5, 1, 0, 5, static_cast<char>(kSocksRedirected), 0, address_type},
                                  destination.address, raw_bytes(htons(destination.port)));
  if (!await_ready(call, socket, POLLOUT) || send(socket, request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    return ENETUNREACH;
  }
  std::array<uint8_t, 12> answer{};
  for (size_t size = 0; size < answer.size();) {
    if (!await_ready(call, socket, POLLIN)) return ENETUNREACH;
    const ssize_t count = recv(socket, &answer.at(size), answer.size() - size, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return ENETUNREACH;
    size += std::max<ssize_t>(count, 0);
  }
  constexpr std::array<int, 7> kErrnoOfSocksCode = {
      0, ENETUNREACH, EACCES, ENETUNREACH, EHOSTUNREACH, ECONNREFUSED, ETIMEDOUT};
  return answer[3] < kErrnoOfSocksCode.size() ? kErrnoOfSocksCode.at(answer[3]) : ENETUNREACH;
}

}  // namespace

bool Destination::is_loopback() const {
  const bool is_unspecified = address.find_first_not_of('\0') == std::string::npos;
  return is_unspecified || (address.size() == 4 ? address[0] == 127 : address == raw_bytes(in6addr_loopback));
}

bool Destination::is_stand_in() const {
  return address.size() == 4 && static_cast<uint8_t>(address[0]) == 198 && (address[1] & ~1) == 18;
}

std::string Destination::str() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.size() == 4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return address.size() == 4 ? cat(text.data(), ':', port) : cat('[', text.data(), "]:", port);
}

std::optional<Destination> parse_destination(int socket, const std::string& address) {
  sockaddr_in6 given{};  // The family and the port are at the same places in an IPv4 address.
  address.copy(reinterpret_cast<char*>(&given), sizeof given);
  if (given.sin6_family != socket_option(socket, SO_DOMAIN)) return std::nullopt;
  const bool is_v4 = given.sin6_family == AF_INET;
  if (address.size() < (is_v4 ? sizeof(sockaddr_in) : offsetof(sockaddr_in6, sin6_scope_id))) return std::nullopt;
  std::string bytes = is_v4 ? address.substr(offsetof(sockaddr_in, sin_addr), 4) : raw_bytes(given.sin6_addr);
  if (bytes.starts_with(kMappedPrefix)) bytes.erase(0, kMappedPrefix.size());
  return Destination{std::move(bytes), ntohs(given.sin6_port)};
}

std::string loopback_address_for(int socket, const Destination& destination, uint16_t port) {
  if (socket_option(socket, SO_DOMAIN) == AF_INET)
    return raw_bytes(sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}});
  int only_v6 = 0;
  socklen_t size = sizeof only_v6;
  getsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, &size);
  sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  // A refused connection to loopback is made once more. On Linux 6.1, that hangs on an IPv6 address if the socket has
  // had an IPv4 peer in between.
  const bool stays_v6 = only_v6 != 0 || (destination.is_loopback() && destination.address.size() == sizeof(in6_addr));
  inet_pton(AF_INET6, stays_v6 ? "::1" : "::ffff:127.0.0.1", &address.sin6_addr);
  return raw_bytes(address);
}

int connect_to_proxy(const Call& call, int socket, const Destination& destination, const ProxyAddress& proxy) {
  const std::string address = loopback_address_for(socket, destination, proxy.port);
  const auto start = [&] { return connect_for(call, socket, address) < 0 ? errno : 0; };
  if (proxy.admission == nullptr) return start();
  const bool over_v6 = parse_destination(socket, address).value().address.size() == sizeof(in6_addr);
  return proxy.admission->admit(socket, over_v6, [&] {
    const int error = start();
    if (error == EINPROGRESS) await_ready(call, socket, POLLOUT);  // The first packet may have to be sent again.
    return error;
  });
}

int redirect(const Call& call, int socket, const Destination& destination, const ProxyAddress& proxy) {
  const int error = ask_proxy(call, socket, destination, proxy);
  if (error != 0) disconnect(socket);
  return error;
}

long connect_for(const Call& call, int socket, const std::string& address) {
  if ((fcntl(socket, F_GETFL) & O_NONBLOCK) != 0) return connect_once(socket, address);
  // Each attempt would start the socket's own timeout afresh.
  timeval timeout{};
  socklen_t size = sizeof timeout;
  getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, &size);
  const auto limit = std::chrono::seconds(timeout.tv_sec) + std::chrono::microseconds(timeout.tv_usec);
  const auto start = std::chrono::steady_clock::now();
  return call.wait_for([&] {
    const int result = connect_once(socket, address);
    if (result < 0 && errno == EINTR && limit.count() > 0 && std::chrono::steady_clock::now() - start >= limit) {
      errno = socket_option(socket, SO_DOMAIN) == AF_UNIX ? EAGAIN : EINPROGRESS;
    }
    return result;
  });
}

int socket_option(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, name, &value, &size) < 0 ? -1 : value;
}

bool is_unconnected(int tcp_socket) {
  tcp_info about{};
  socklen_t size = sizeof about;
  return getsockopt(tcp_socket, IPPROTO_TCP, TCP_INFO, &about, &size) == 0 && about.tcpi_state == TCP_CLOSE;
}

bool was_refused_at_once(int tcp_socket) {
  pollfd watched{tcp_socket, POLLOUT, 0};
  constexpr int kLoopbackRoundTripMs = 5;  // Only a server with a full backlog takes longer.
  if (poll(&watched, 1, kLoopbackRoundTripMs) <= 0 || !is_unconnected(tcp_socket)) return false;
  disconnect(tcp_socket);
  return true;
}

}  // namespace policyc
