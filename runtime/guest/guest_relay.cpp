#include "runtime/guest/guest_relay.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/error.h"
#include "runtime/guest/guest.h"
#include "runtime/guest/guest_job.h"
#include "runtime/proxy/byte_reader.h"
#include "runtime/proxy/machine.h"
#include "runtime/sandbox/network.h"

namespace policyc {
namespace {

constexpr int kGuestSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

/// A runtime may have done it already, and left no right to.
void raise_guest_loopback(const UniqueFd& socket) {
  ifreq loopback{{"lo"}, {}};
  loopback.ifr_flags = IFF_UP;
  ioctl(socket.get(), SIOCSIFFLAGS, &loopback);
  // With no IPv4 address but 127.0.0.1, getaddrinfo takes the machine to have no IPv4 at all.
  ifreq alias{{"lo:1"}, {}};
  *reinterpret_cast<sockaddr_in*>(&alias.ifr_addr) = {AF_INET, 0, {htonl(INADDR_LOOPBACK + 1)}};
  ioctl(socket.get(), SIOCSIFADDR, &alias);
}

/// As `ip address add ADDRESS/1 dev lo`.
void add_half_of_all_addresses(in_addr_t address) {
  const struct {
    nlmsghdr header;
    ifaddrmsg about;
    rtattr local;
    in_addr_t address;
  } request{{sizeof request, RTM_NEWADDR, NLM_F_REQUEST | NLM_F_CREATE},
            {.ifa_family = AF_INET, .ifa_prefixlen = 1, .ifa_index = if_nametoindex("lo")},
            {RTA_LENGTH(sizeof address), IFA_LOCAL},
            htonl(address)};
  const UniqueFd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  send(kernel.get(), &request, sizeof request, 0);
}

/// On every address: the guest has no device but loopback.
UniqueFd listen_in_guest(uint16_t port) {
  for (const int family : {AF_INET6, AF_INET}) {
    UniqueFd listener(socket(family, SOCK_STREAM | kGuestSocketFlags, 0));
    const int only_v6 = 0;
    if (family == AF_INET6) setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, sizeof only_v6);
    const sockaddr_in6 any{static_cast<sa_family_t>(family), htons(port)};  // Fits IPv4 too.
    if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) == 0 &&
        listen(listener.get(), SOMAXCONN) == 0) {
      return listener;
    }
  }
  return {};
}

void tune_guest_connection(const UniqueFd& socket) {
  constexpr int kProbeSeconds = 30;  // Probes find a client that has gone while its server is silent.
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, &kProbeSeconds, sizeof kProbeSeconds);
  setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

template <typename SocketAddress>
UniqueFd connect_in_guest(int family, const SocketAddress& address) {
  constexpr int kPatienceMs = 100;  // Loopback answers at once unless the server's queue is full. Then it may later.
  UniqueFd client(socket(family, SOCK_STREAM | kGuestSocketFlags, 0));
  if (::connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0 && errno != EINPROGRESS)
    return {};
  pollfd watched{client.get(), POLLOUT, 0};
  poll(&watched, 1, kPatienceMs);
  if ((watched.revents & (POLLERR | POLLHUP)) != 0) return {};
  tune_guest_connection(client);
  return client;
}

std::string destination_of(const UniqueFd& client) {
  sockaddr_storage dialled{};
  socklen_t size = sizeof dialled;
  getsockname(client.get(), reinterpret_cast<sockaddr*>(&dialled), &size);
  const Address address = address_in(reinterpret_cast<const sockaddr*>(&dialled)).value_or(Address{});
  return std::string(address.bytes.begin(), address.bytes.end()) + big_endian(port_of(client.get()), 2);
}

}  // namespace

void prepare_guest_network() {
  raise_guest_loopback(UniqueFd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
  try {
    take_every_address();
  } catch (const Error&) {
    // gVisor takes no routes, but its loopback answers for the whole subnet of an address.
    for (const in_addr_t address : {0x00000002U, 0xc6120000U}) add_half_of_all_addresses(address);
  }
}

GuestRelay::GuestRelay(Link& link, const std::vector<uint16_t>& forwarded)
    : link_(link), names_(socket(AF_INET, SOCK_DGRAM | kGuestSocketFlags, 0)) {
  prepare_guest_network();
  const sockaddr_in stub{AF_INET, htons(53), {htonl(INADDR_LOOPBACK)}};
  if (bind(names_.get(), reinterpret_cast<const sockaddr*>(&stub), sizeof stub) < 0) names_.reset();
  if (!listeners_.emplace_back(listen_in_guest(kGuestProxyPort))) fail_to("listen for the proxy's clients");
  for (const uint16_t port : forwarded) {
    if (UniqueFd listener = listen_in_guest(port)) listeners_.push_back(std::move(listener));
  }
}

void GuestRelay::connect(uint32_t stream, std::string_view port) {
  const uint16_t number = htons(ByteReader(port).number(2));
  // Either family will do: a server that binds "localhost" often has only one.
  UniqueFd server = connect_in_guest(AF_INET, sockaddr_in{AF_INET, number, {htonl(INADDR_LOOPBACK)}});
  if (!server) server = connect_in_guest(AF_INET6, sockaddr_in6{AF_INET6, number, 0, in6addr_loopback});
  link_.accept(stream, std::move(server));
}

void GuestRelay::answer(std::string reply) const {
  if (reply.size() < 2) return;
  const Asker& asker = askers_[ByteReader(reply).number(2) % askers_.size()];
  reply.replace(0, 2, asker.id.data(), 2);
  sendto(names_.get(), reply.data(), reply.size(), 0, reinterpret_cast<const sockaddr*>(&asker.address),
         sizeof asker.address);
}

void GuestRelay::add_watches(std::vector<pollfd>& watched) const {
  watched.push_back({link_.is_congested() ? -1 : names_.get(), POLLIN, 0});
  // Further clients wait in the listener's queue.
  for (const UniqueFd& listener : listeners_) watched.push_back({link_.can_open() ? listener.get() : -1, POLLIN, 0});
}

void GuestRelay::serve(const pollfd* ready) {
  if (ready->revents != 0) take_queries();
  for (const UniqueFd& listener : listeners_) {
    if ((++ready)->revents != 0) take_clients(listener);
  }
}

void GuestRelay::take_queries() {
  constexpr int kQueriesPerTurn = 8;
  std::array<char, 1500> query;
  for (int i = 0; i < kQueriesPerTurn; ++i) {
    Asker asker;
    socklen_t length = sizeof asker.address;
    const ssize_t size =
        recvfrom(names_.get(), query.data(), query.size(), 0, reinterpret_cast<sockaddr*>(&asker.address), &length);
    if (size < 2) return;
    asker.id = {query[0], query[1]};
    next_asker_ = (next_asker_ + 1) % askers_.size();
    askers_[next_asker_] = asker;
    link_.send(FrameKind::kName, 0, big_endian(next_asker_, 2).append(&query[2], size - 2));
  }
}

void GuestRelay::take_clients(const UniqueFd& listener) {
  while (link_.can_open()) {
    UniqueFd client(accept4(listener.get(), nullptr, nullptr, kGuestSocketFlags));
    if (!client) return;
    tune_guest_connection(client);
    const std::string destination = &listener == &listeners_.front() ? "" : destination_of(client);
    link_.open(std::move(client), destination);
  }
}

}  // namespace policyc
