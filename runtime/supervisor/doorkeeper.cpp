#include "runtime/supervisor/doorkeeper.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "runtime/proxy/door.h"
#include "runtime/proxy/machine.h"
#include "runtime/supervisor/redirect.h"

namespace policyc {
namespace {

/// A server with a full backlog yields a connection that is still being made, so that it holds up no other visitor.
UniqueFd connect_to_own_server(const Address& address, uint16_t port) {
  sockaddr_in four{AF_INET, htons(port)};
  sockaddr_in6 six{AF_INET6, htons(port)};
  std::memcpy(&four.sin_addr, &address.bytes[12], sizeof four.sin_addr);
  std::memcpy(&six.sin6_addr, address.bytes.data(), sizeof six.sin6_addr);
  UniqueFd connection(socket(address.is_v4() ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int result = address.is_v4() ? connect(connection.get(), reinterpret_cast<sockaddr*>(&four), sizeof four)
                                     : connect(connection.get(), reinterpret_cast<sockaddr*>(&six), sizeof six);
  if (result < 0 && (errno != EINPROGRESS || was_refused_at_once(connection.get()))) return {};
  return connection;
}

DoorAnswer answer_visitor(const DoorRequest& request, const Doorkeeper::PortCheck& is_open) {
  if (!is_open(request.port)) return {};
  if (request.kind == DoorRequest::Kind::kIsListening) return {has_loopback_listener(request.port)};
  if (request.kind != DoorRequest::Kind::kConnect || !request.address.is_loopback()) return {};
  UniqueFd connection = connect_to_own_server(request.address, request.port);
  return {static_cast<bool>(connection), std::move(connection)};
}

void keep_door(const UniqueFd& door, const Doorkeeper::PortCheck& is_open) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  for (;;) {
    const UniqueFd visitor(accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!visitor) {
      if (errno == EINVAL) return;  // The launcher could not open it, and has said so.
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      continue;
    }
    serve_door_visitor(visitor, is_open);
  }
}

}  // namespace

void serve_door_visitor(const UniqueFd& visitor, const Doorkeeper::PortCheck& is_open) {
  const timeval patience{1, 0};
  setsockopt(visitor.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  DoorRequest request;
  if (recv(visitor.get(), &request, sizeof request, MSG_TRUNC) != sizeof request) return;
  if (request.kind != DoorRequest::Kind::kListPorts)
    return send_door_answer(visitor.get(), answer_visitor(request, is_open));
  std::vector<uint16_t> ports;
  std::ranges::copy_if(loopback_listeners(), std::back_inserter(ports), is_open);
  send_door_ports(visitor.get(), ports);
}

void Doorkeeper::note_server(uint16_t port, bool is_published) {
  std::call_once(opened_, [this] { open(); });
  if (is_published) launcher_.publish(port);
}

void Doorkeeper::open() {
  UniqueFd door(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  launcher_.open_door(UniqueFd(fcntl(door.get(), F_DUPFD_CLOEXEC, 0)));
  if (!door) return;
  try {
    std::thread(keep_door, std::move(door), is_open_).detach();
  } catch (const std::system_error&) {
    return;  // At the limit on processes. The door is closed again, and the server works within this run.
  }
}

}  // namespace policyc
