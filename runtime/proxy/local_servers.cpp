#include "runtime/proxy/local_servers.h"

#include <boost/asio/detached.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "base/files.h"
#include "base/text.h"

namespace policyc::proxy {
namespace {

/// A door answers at once unless its run has been stopped.
constexpr auto kDoorPatience = std::chrono::seconds(2);
/// The kernel gives no notice when a listening socket is closed.
constexpr auto kListenerCheckInterval = std::chrono::milliseconds(500);
constexpr auto kVisitorRetryTime = std::chrono::milliseconds(20);

/// Nothing if the door stays silent.
Task<std::optional<DoorAnswer>> ask_at_door(asio::any_io_executor executor, UniqueFd knocked) {
  if (!knocked) co_return DoorAnswer();
  const auto door = std::make_shared<asio::posix::stream_descriptor>(executor, knocked.release());
  asio::steady_timer patience(executor, kDoorPatience);
  patience.async_wait([door](ErrorCode cancelled) {
    if (!cancelled) door->cancel();
  });
  ErrorCode silent;
  co_await door->async_wait(asio::posix::stream_descriptor::wait_read, into(silent));
  if (silent) co_return std::nullopt;
  co_return receive_door_answer(door->native_handle());
}

Task<bool> connect_through(const Doors& doors, std::string name, std::vector<Address> addresses, uint16_t port,
                           Socket& server) {
  for (const Address& address : addresses) {
    const DoorRequest request{DoorRequest::Kind::kConnect, port, address};
    std::optional<DoorAnswer> answer = co_await ask_at_door(server.get_executor(), doors.knock(name, request));
    if (!answer) break;
    if (!answer->connection) continue;
    server.assign(address.is_v4() ? asio::ip::tcp::v4() : asio::ip::tcp::v6(), answer->connection.release());
    server.non_blocking(true);
    server.set_option(asio::ip::tcp::no_delay(true));
    co_return true;
  }
  co_return false;
}

std::vector<Address> both_loopbacks() { return {kLoopbackV4, kLoopbackV6}; }

Result<UniqueFd> listen_on_host(const asio::ip::tcp::endpoint& endpoint) {
  UniqueFd listener(socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
      bind(listener.get(), endpoint.data(), static_cast<socklen_t>(endpoint.size())) < 0 ||
      listen(listener.get(), SOMAXCONN) < 0) {
    return Errno{};
  }
  return listener;
}

}  // namespace

std::vector<Address> loopback_addresses(const Host& host) {
  const std::optional<Address>& address = host.address();
  if (!address) return is_loopback_name(host) ? both_loopbacks() : std::vector<Address>();
  if (*address == Address::v4(0, 0, 0, 0)) return {kLoopbackV4};
  if (*address == Address{}) return {kLoopbackV6};
  if (address->is_loopback()) return {*address};
  return {};
}

Task<bool> reach_workspace_server(const Doors& doors, const Endpoint& target, Socket& server) {
  const std::vector<Address> addresses = loopback_addresses(target.host);
  if (addresses.empty()) co_return false;
  // The client meant "localhost", which its resolver and the server's may have taken for different families.
  std::vector<Address> either = addresses;
  if (addresses.size() == 1 && addresses[0] == kLoopbackV4) either.push_back(kLoopbackV6);
  if (addresses.size() == 1 && addresses[0] == kLoopbackV6) either.push_back(kLoopbackV4);
  const std::vector<std::string> names = doors.names();
  for (const std::string& name : names) {
    const std::vector<Address>& tried = name == doors.own ? addresses : either;  // Within a run, as the kernel has it.
    const bool connected = co_await connect_through(doors, name, tried, target.port, server);
    if (connected) co_return true;
  }
  co_return false;
}

void Publisher::publish(uint16_t port) {
  if (ports_[port].listens++ > 0) return;
  if (const int error = occupy(port); error != 0) {
    tell(cat("cannot publish port ", port, " on the host: ", describe_errno(error),
             "\n  to fix it: free the port, or use another and add it to network.listen"));
  }
  asio::co_spawn(executor_, hold(port), asio::detached);
}

int Publisher::occupy(uint16_t port) {
  Result<UniqueFd> four = listen_on_host({asio::ip::address_v4::loopback(), port});
  if (!four) return four.error();
  // A machine may lack IPv6. But if another server has that half, "localhost" would mean two things.
  Result<UniqueFd> six = listen_on_host({asio::ip::address_v6::loopback(), port});
  if (six.error() == EADDRINUSE) return EADDRINUSE;

  const auto serve = [&](const asio::ip::tcp& protocol, UniqueFd& listener) {
    const auto acceptor = std::make_shared<asio::ip::tcp::acceptor>(executor_, protocol, listener.release());
    ports_[port].acceptors.push_back(acceptor);
    asio::co_spawn(executor_, admit_visitors(acceptor, port), asio::detached);
  };
  serve(asio::ip::tcp::v4(), *four);
  if (six) serve(asio::ip::tcp::v6(), *six);
  return 0;
}

Task<> Publisher::hold(uint16_t port) {
  const Port& held = ports_[port];
  const DoorRequest request{DoorRequest::Kind::kIsListening, port};
  asio::steady_timer timer(executor_);
  for (;;) {
    timer.expires_after(kListenerCheckInterval);
    co_await timer.async_wait(asio::use_awaitable);
    const uint64_t listens = held.listens;  // A server may restart while the question is on its way.
    const std::optional<DoorAnswer> answer = co_await ask_at_door(executor_, doors_.knock(doors_.own, request));
    if (answer && !answer->yes && held.listens == listens) break;
    if (held.acceptors.empty()) occupy(port);
  }
  for (const auto& acceptor : held.acceptors) acceptor->close();
  ports_.erase(port);
}

Task<> Publisher::admit_visitors(std::shared_ptr<asio::ip::tcp::acceptor> acceptor, uint16_t port) {
  asio::steady_timer timer(executor_);
  while (acceptor->is_open()) {
    ErrorCode error;
    Socket outside(executor_);
    co_await acceptor->async_accept(outside, into(error));
    if (error) {
      timer.expires_after(kVisitorRetryTime);
      co_await timer.async_wait(asio::use_awaitable);
      continue;
    }
    // Either family will do: a server that binds "localhost" often has only one.
    Socket inside(executor_);
    const bool connected = co_await connect_through(doors_, doors_.own, both_loopbacks(), port, inside);
    outside.non_blocking(true, error);
    outside.set_option(asio::ip::tcp::no_delay(true), error);
    if (connected) join_(std::move(inside), std::move(outside));
  }
}

}  // namespace policyc::proxy
