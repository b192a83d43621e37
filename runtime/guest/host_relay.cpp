#include "runtime/guest/host_relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <optional>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "compiler/policy/host.h"
#include "runtime/proxy/byte_reader.h"
#include "runtime/sandbox/network.h"

namespace policyc {
namespace {

std::pair<UniqueFd, UniqueFd> make_relay_pair(int type) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data());
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

template <typename SocketAddress>
UniqueFd listen_for_visitors(int family, const SocketAddress& address) {
  UniqueFd listener(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
      setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0 ||
      listen(listener.get(), SOMAXCONN) < 0) {
    return {};
  }
  return listener;
}

}  // namespace

void HostRelay::publish(const Policy& policy) {
  std::set<uint16_t> ports;
  for (const Rule& rule : policy.settings.network.listen) ports.insert(parse_port(rule.text).value());
  for (const uint16_t port : ports) {
    UniqueFd four = listen_for_visitors(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}});
    UniqueFd six =
        four ? listen_for_visitors(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback}) : UniqueFd();
    // A machine may lack IPv6. But if another server has that half, "localhost" would mean two things.
    if (!four || (!six && errno == EADDRINUSE)) {
      tell(cat("cannot publish port ", port, " on the host: ", describe_errno(errno),
               "\n  to fix it: free the port, or use another and add it to network.listen"));
      continue;
    }
    published_.push_back(std::move(four));
    if (six) published_.push_back(std::move(six));
  }
}

Proxy& HostRelay::proxy() {
  if (proxy_.running() == nullptr) {
    auto [ours, theirs] = make_relay_pair(SOCK_DGRAM);
    names_ = std::move(ours);
    proxy_.start({UniqueFd(), std::move(theirs)}, nullptr);
  }
  return *proxy_.running();
}

void HostRelay::connect(uint32_t stream, std::string_view destination) {
  std::optional<Endpoint> dialled;
  if (!destination.empty()) {
    if (destination.size() != sizeof(Address) + 2) throw Error("the link to the workload broke: a bad address");
    ByteReader reader(destination);
    const Host host(Address::from_bytes(reader.take(sizeof(Address))));
    dialled = Endpoint{host, static_cast<uint16_t>(reader.number(2))};
  }
  auto [ours, theirs] = make_relay_pair(SOCK_STREAM);
  if (theirs && !proxy().adopt(std::move(theirs), dialled ? &*dialled : nullptr)) ours.reset();
  link_.accept(stream, std::move(ours));
}

void HostRelay::ask(std::string_view query) {
  proxy();
  send(names_.get(), query.data(), query.size(), MSG_NOSIGNAL);  // If it is dropped, the resolver asks again.
}

void HostRelay::add_watches(std::vector<pollfd>& watched) const {
  watched.push_back({link_.is_congested() ? -1 : names_.get(), POLLIN, 0});
  for (const UniqueFd& listener : published_) watched.push_back({link_.can_open() ? listener.get() : -1, POLLIN, 0});
}

void HostRelay::serve(const pollfd* ready) {
  std::array<char, Link::kMaxText> answer;
  for (ssize_t size = 0; ready->revents != 0 && (size = recv(names_.get(), answer.data(), answer.size(), 0)) > 0;)
    link_.send(FrameKind::kName, 0, {answer.data(), static_cast<size_t>(size)});
  for (const UniqueFd& listener : published_) {
    if ((++ready)->revents == 0 || !link_.can_open()) continue;
    UniqueFd visitor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (visitor) link_.open(std::move(visitor), big_endian(port_of(listener.get()), 2));
  }
}

}  // namespace policyc
