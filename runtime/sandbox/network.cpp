#include "runtime/sandbox/network.h"

#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstddef>

#include "base/error.h"
#include "runtime/sandbox/raw_syscall.h"

namespace policyc {
namespace {

constexpr uint16_t kDnsPort = 53;

bool bring_up_loopback(const UniqueFd& socket) {
  ifreq loopback{{"lo"}, {}};
  loopback.ifr_flags = IFF_UP;
  // With no IPv4 address but 127.0.0.1, getaddrinfo takes the machine to have no IPv4 at all.
  ifreq alias{{"lo:1"}, {}};
  *reinterpret_cast<sockaddr_in*>(&alias.ifr_addr) = {AF_INET, 0, {htonl(INADDR_LOOPBACK + 1)}};
  return socket && ioctl(socket.get(), SIOCSIFFLAGS, &loopback) == 0 && ioctl(socket.get(), SIOCSIFADDR, &alias) == 0;
}

bool share_port(const UniqueFd& socket) {
  const int on = 1;
  return setsockopt(socket.get(), SOL_SOCKET, SO_REUSEPORT, &on, sizeof on) == 0;
}

/// On a free port if `port` is 0.
UniqueFd bound_on_loopback(uint16_t port, bool is_shared = false) {
  const long both = raw_syscall(SYS_socket, AF_INET6, SOCK_STREAM | SOCK_CLOEXEC);
  UniqueFd listener(both >= 0 ? both : socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int only_v6 = 0;
  if (both >= 0) setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, sizeof only_v6);
  if (!listener || !tie_to_loopback(listener.get()) || (is_shared && !share_port(listener))) return {};
  const sockaddr_in6 any{static_cast<sa_family_t>(both >= 0 ? AF_INET6 : AF_INET), htons(port)};  // Fits IPv4 too.
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) < 0) return {};
  return listener;
}

/// Leaves `network` alone if the kernel cannot steer connections.
void listen_behind_dead_end(SandboxNetwork& network) {
  UniqueFd dead_end = bound_on_loopback(0);  // Shared only now, or it could be given another run's port.
  if (!dead_end || !share_port(dead_end) || listen(dead_end.get(), 0) < 0 || !accept_only_from(dead_end.get(), {}))
    return;
  UniqueFd listener = bound_on_loopback(port_of(dead_end.get()), true);
  if (!listener || listen(listener.get(), SOMAXCONN) < 0) return;
  network.sockets.stream = std::move(listener);
  network.dead_end = std::move(dead_end);
}

}  // namespace

bool open_sandbox_network(SandboxNetwork& network) {
  auto& [stream, dns] = network.sockets;
  dns = UniqueFd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const sockaddr_in stub{AF_INET, htons(kDnsPort), {htonl(INADDR_LOOPBACK)}};
  if (!bring_up_loopback(dns) || bind(dns.get(), reinterpret_cast<const sockaddr*>(&stub), sizeof stub) < 0)
    return false;

  stream = listen_on_loopback();
  if (!stream) return false;
  network.proxy_port = port_of(stream.get());
  network.cookie = network_cookie(dns.get());
  return network.cookie != 0;
}

SandboxNetwork open_host_network() {
  SandboxNetwork network{{UniqueFd(), UniqueFd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0))}};
  auto& [stream, dns] = network.sockets;
  listen_behind_dead_end(network);
  if (!stream) stream = listen_on_loopback();
  const sockaddr_in stub{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  if (!stream || bind(dns.get(), reinterpret_cast<const sockaddr*>(&stub), sizeof stub) < 0)
    fail_to("open the proxy's sockets");
  network.proxy_port = port_of(stream.get());
  network.dns_port = port_of(dns.get());
  network.cookie = network_cookie(dns.get());
  return network;
}

bool accept_only_from(int dead_end, const std::vector<uint32_t>& sources) {
  // The result picks one of the port's listeners, in the order in which they began to listen.
  constexpr sock_filter kToDeadEnd = BPF_STMT(BPF_RET | BPF_K, 0);
  constexpr sock_filter kToProxy = BPF_STMT(BPF_RET | BPF_K, 1);
  constexpr auto kIp = static_cast<uint32_t>(SKF_NET_OFF);
  constexpr uint32_t kPlainV4 = 0x45;  // With options or extension headers, the port would be elsewhere.
  std::vector<sock_filter> program = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kIp),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kPlainV4, 0, 3),
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, kIp + sizeof(iphdr)),
      BPF_STMT(BPF_ALU | BPF_OR | BPF_K, tcp_source(false, 0)),
      BPF_STMT(BPF_JMP | BPF_JA, 7),
      BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 4),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 6, 0, 2),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kIp + offsetof(ip6_hdr, ip6_nxt)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_TCP, 1, 0),
      kToDeadEnd,
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, kIp + sizeof(ip6_hdr)),
      BPF_STMT(BPF_ALU | BPF_OR | BPF_K, tcp_source(true, 0)),
  };
  for (const uint32_t source : sources)
    program.insert(program.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, source, 0, 1), kToProxy});
  program.push_back(kToDeadEnd);
  const sock_fprog filter{static_cast<uint16_t>(std::min<size_t>(program.size(), BPF_MAXINSNS + 1)), program.data()};
  return setsockopt(dead_end, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &filter, sizeof filter) == 0;
}

bool tie_to_loopback(int socket) {
  const int loopback = 1;  // Its index in every network namespace.
  return setsockopt(socket, SOL_SOCKET, SO_BINDTOIFINDEX, &loopback, sizeof loopback) == 0;
}

UniqueFd listen_on_loopback(uint16_t port) {
  UniqueFd listener = bound_on_loopback(port);
  if (!listener || listen(listener.get(), SOMAXCONN) < 0) return {};
  return listener;
}

void take_every_address() {
  // As `ip route add local default dev lo`.
  const struct {
    nlmsghdr header;
    rtmsg route;
    rtattr device;
    int device_index;
  } request{{sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK},
            {.rtm_family = AF_INET,
             .rtm_table = RT_TABLE_LOCAL,
             .rtm_protocol = RTPROT_STATIC,
             .rtm_scope = RT_SCOPE_HOST,
             .rtm_type = RTN_LOCAL},
            {RTA_LENGTH(sizeof(int)), RTA_OIF},
            1};
  struct {
    nlmsghdr header;
    int error;
  } answer{};
  constexpr std::string_view kAction = "route the sandbox's connections to the proxy";
  const UniqueFd kernel(must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), kAction));
  must(send(kernel.get(), &request, sizeof request, 0), kAction);
  must(recv(kernel.get(), &answer, sizeof answer, 0), kAction);
  if (answer.error != 0) fail_to(kAction, -answer.error);
}

uint16_t port_of(int socket) {
  sockaddr_in6 bound{};  // The port is at the same place in an IPv4 address.
  socklen_t size = sizeof bound;
  return socket >= 0 && getsockname(socket, reinterpret_cast<sockaddr*>(&bound), &size) == 0 ? ntohs(bound.sin6_port)
                                                                                             : 0;
}

uint64_t network_cookie(int socket) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size);
  return cookie;
}

}  // namespace policyc
