#include "runtime/supervisor/socket_calls.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>

#include "runtime/sandbox/network.h"
#include "runtime/supervisor/redirect.h"

namespace policyc {
namespace {

Result<std::string> read_socket_address(const Call& call) {
  const auto size = static_cast<uint32_t>(call.arg(2));
  if (size > sizeof(sockaddr_storage)) return Errno{EINVAL};
  return call.read_bytes(call.arg(1), size);
}

}  // namespace

Reply SocketCalls::connect(const Call& call) {
  const Result<UniqueFd> socket = host_.find_socket(call, call.int_arg(0));
  if (!socket) return Reply::failure(socket.error());
  Reply reply = connect_socket(call, socket->get());
  if (reply.error == 0 || reply.error == EINPROGRESS) host_.let_go(socket->get());
  return reply;
}

Reply SocketCalls::connect_socket(const Call& call, int socket) {
  const int family = socket_option(socket, SO_DOMAIN);
  if (family < 0) return Reply::failure(errno);
  const Result<std::string> address = read_socket_address(call);
  if (!address) return Reply::failure(address.error());
  if (!call.is_waiting()) return Reply::failure(ESRCH);

  if (const auto path = family == AF_UNIX ? unix_socket_path(*address) : std::nullopt) {
    return unix_.connect(call, socket, *path);
  }
  // Any other address means something only within a network namespace.
  if (network_cookie(socket) != network_cookie_) {
    return guard_.deny(DenialKind::kSocket, "an inherited socket",
                       {Decision::kDeny, "it belongs to the host's network", std::string(kBuiltIn)});
  }
  if (family == AF_UNIX && guard_.shares_host()) return refuse_abstract_socket();
  if (family == AF_INET || family == AF_INET6) return connect_ip(call, socket, *address);
  return Reply::outcome(connect_for(call, socket, *address));
}

Reply SocketCalls::connect_ip(const Call& call, int socket, const std::string& address) {
  const std::optional<Destination> destination = parse_destination(socket, address);
  if (guard_.shares_host() && (!destination || socket_option(socket, SO_TYPE) != SOCK_STREAM)) {
    // The kernel takes some addresses that are not whole, and on this network they could lead anywhere.
    const bool disconnects = address.starts_with(std::string(sizeof(sa_family_t), '\0'));
    return disconnects ? Reply::outcome(connect_for(call, socket, address)) : Reply::failure(EAFNOSUPPORT);
  }
  if (!destination) return Reply::outcome(connect_for(call, socket, address));

  if (socket_option(socket, SO_TYPE) != SOCK_STREAM) {
    const Reply reply = Reply::outcome(connect_for(call, socket, address));
    if (reply.error != ENETUNREACH || destination->is_stand_in() || destination->port == 0)
      return Reply::failure(reply.error);
    return guard_.deny(DenialKind::kNetwork, destination->str(),
                       {Decision::kDeny, "only TCP can leave the sandbox", std::string(kBuiltIn)}, ENETUNREACH);
  }
  if (!is_unconnected(socket)) {
    // Another thread could disconnect it first, so on the host's network the address given must not be used.
    return Reply::outcome(connect_for(
        call, socket, guard_.shares_host() ? loopback_address_for(socket, *destination, proxy_port_) : address));
  }
  if (guard_.shares_host() && destination->port == 53 && !destination->is_stand_in()) {
    return Reply::failure(host_.connect_to_name_server(call, socket));
  }
  const ProxyAddress proxy{proxy_port_, admission_.is_needed() ? &admission_ : nullptr};
  if (admission_.is_needed() && destination->is_loopback() && destination->port == proxy_port_)
    return Reply::failure(connect_to_proxy(call, socket, *destination, proxy));
  if (!destination->is_loopback() || !is_own_port(destination->port))
    return Reply::failure(redirect(call, socket, *destination, proxy));

  // The sandbox's own servers come first, then those of the workspace's other runs, then the host's listed ports.
  const int error = connect_for(call, socket, address) < 0 ? errno : 0;
  if (error != ECONNREFUSED && !(error == EINPROGRESS && was_refused_at_once(socket))) return Reply::failure(error);
  const int redirect_error = redirect(call, socket, *destination, proxy);
  if (redirect_error != ECONNREFUSED || guard_.shares_host()) return Reply::failure(redirect_error);
  return Reply::outcome(connect_for(call, socket, address));  // The kernel's own way of saying so.
}

/// Never left to the kernel, where the address could turn into an abstract name that the host's programs trust.
Reply SocketCalls::bind_on_host(const Call& call) {
  host_.let_go_of_closed();
  const Result<UniqueFd> socket = host_.find_socket(call, call.int_arg(0));
  const Result<std::string> address = read_socket_address(call);
  if (!socket || !address) return Reply::failure(socket ? address.error() : socket.error());
  if (socket_option(socket->get(), SO_DOMAIN) == AF_UNIX && address->size() > sizeof(sa_family_t)) {
    const std::optional<std::string> path = unix_socket_path(*address);
    if (!path) return refuse_abstract_socket();
    Reply reply = unix_.bind(call, socket->get(), *path);
    return reply.kind == Reply::Kind::kContinue ? Reply::failure(ENOENT) : std::move(reply);
  }
  if (!call.is_waiting()) return Reply::failure(ESRCH);
  return Reply::outcome(::bind(socket->get(), reinterpret_cast<const sockaddr*>(address->data()), address->size()));
}

Reply SocketCalls::refuse_abstract_socket() const {
  return guard_.deny(DenialKind::kSocket, "with an abstract name",
                     {Decision::kDeny, "without namespaces, such names are the host's", std::string(kBuiltIn)});
}

Reply SocketCalls::bind(const Call& call) {
  if (guard_.shares_host()) return bind_on_host(call);
  const Result<std::string> address = read_socket_address(call);
  const std::optional<std::string> path = address ? unix_socket_path(*address) : std::nullopt;
  if (!path) return Reply::leave_to_landlock();
  const Result<UniqueFd> socket = host_.find_socket(call, call.int_arg(0));
  if (!socket || socket_option(socket->get(), SO_DOMAIN) != AF_UNIX) return Reply::leave_to_landlock();
  return unix_.bind(call, socket->get(), *path);
}

Reply SocketCalls::listen(const Call& call) {
  // Nothing is guarded here. A Unix socket must be left to the caller, whose credentials its clients are given.
  const Result<UniqueFd> socket = host_.find_socket(call, call.int_arg(0));
  const int family = socket ? socket_option(socket->get(), SO_DOMAIN) : -1;
  if ((family != AF_INET && family != AF_INET6) || network_cookie(socket->get()) != network_cookie_) {
    if (socket) host_.let_go(socket->get());
    return Reply::leave_to_landlock();
  }
  if (!call.is_waiting()) return Reply::failure(ESRCH);
  if (::listen(socket->get(), call.int_arg(1)) < 0) return Reply::failure(errno);

  const uint16_t port = port_of(socket->get());
  host_.let_go(socket->get());
  if (guard_.shares_host()) host_.note_server(socket->get(), port);
  const auto names_it = [port](const Rule& rule) { return parse_port(rule.text) == port; };
  // On the host's network, the port is on its loopback already.
  doorkeeper_.note_server(
      port, !guard_.shares_host() && std::ranges::any_of(guard_.policy().settings.network.listen, names_it));
  return Reply::outcome(0);
}

}  // namespace policyc
