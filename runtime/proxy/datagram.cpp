#include "runtime/proxy/datagram.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

namespace policyc {

void record_datagram_destinations(int socket) {
  const int on = 1;
  if (setsockopt(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on) == 0) return;
  setsockopt(socket, IPPROTO_IP, IP_PKTINFO, &on, sizeof on);
}

bool answer_datagram(int socket, const std::function<std::string(std::string_view)>& answer) {
  char query[1500];
  sockaddr_storage sender{};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(in6_pktinfo))] = {};
  iovec data{query, sizeof query};
  msghdr message{};
  message.msg_name = &sender;
  message.msg_namelen = sizeof sender;
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT);
  if (size < 0) return false;

  std::string reply = answer({query, static_cast<size_t>(size)});
  if (reply.empty()) return true;
  // The kernel leaves the reply's source unset for a datagram that arrived before the option was on.
  if (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_level == IPPROTO_IP) {
    in_pktinfo route{};
    std::memcpy(&route, CMSG_DATA(header), sizeof route);
    route.ipi_spec_dst = route.ipi_addr;
    std::memcpy(CMSG_DATA(header), &route, sizeof route);
  }
  data = {reply.data(), reply.size()};
  sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  return true;
}

}  // namespace policyc
