#include "runtime/proxy/session.h"
// Asio needs what session.h includes first.
#include <fcntl.h>

#include <algorithm>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <list>

#include "base/error.h"
#include "base/text.h"
#include "runtime/proxy/local_servers.h"
#include "runtime/proxy/lookup.h"

namespace policyc::proxy {
namespace {

constexpr size_t kMaxAddressesTried = 16;
/// The head start that each address has over the next (RFC 8305).
constexpr auto kAttemptDelay = std::chrono::milliseconds(250);
constexpr auto kConnectTime = std::chrono::seconds(30);

/// Sleeps for `time`, or until the timer is cancelled.
Task<> doze(asio::steady_timer& timer, Clock::duration time) {
  ErrorCode woken;
  timer.expires_after(time);
  co_await timer.async_wait(into(woken));
}

Task<std::optional<Failure>> resolve(asio::any_io_executor executor, Route& route) {
  Lookup lookup(route.target.host);
  const auto timer = std::make_shared<asio::steady_timer>(executor);
  asio::posix::stream_descriptor ready(executor, must(fcntl(lookup.fd(), F_DUPFD_CLOEXEC, 0), "watch a name lookup"));
  for (lookup.advance(); !lookup.done(); lookup.advance()) {
    ready.async_wait(asio::posix::stream_descriptor::wait_read, [timer](ErrorCode cancelled) {
      if (!cancelled) timer->cancel();
    });
    co_await doze(*timer, lookup.patience());
    ready.cancel();
  }
  route.addresses = lookup.addresses();
  if (!route.addresses.empty()) co_return std::nullopt;
  co_return Failure{SocksReply::kHostUnreachable,
                    cat("policyc: cannot resolve ", route.target.host.str(), ": ", lookup.problem(), '\n')};
}

/// Alternates the families, IPv4 first, so that a broken one costs a single delay.
std::vector<Address> dialling_order(std::vector<Address> addresses) {
  const auto sixes = std::stable_partition(addresses.begin(), addresses.end(), std::mem_fn(&Address::is_v4));
  std::vector<Address> order;
  for (auto four = addresses.begin(), six = sixes; order.size() < std::min(addresses.size(), kMaxAddressesTried);) {
    if (four != sixes) order.push_back(*four++);
    if (six != addresses.end()) order.push_back(*six++);
  }
  return order;
}

asio::ip::tcp::endpoint socket_endpoint(const Address& address, uint16_t port) {
  const asio::ip::address_v6 wide(address.bytes);
  if (!address.is_v4()) return {wide, port};
  return {asio::ip::make_address_v4(asio::ip::v4_mapped, wide), port};
}

/// Connections in progress, of which the first to be made is kept.
struct Race : std::enable_shared_from_this<Race> {
  explicit Race(const asio::any_io_executor& executor) : timer(executor) {}

  void enter(const asio::ip::tcp::endpoint& endpoint) {
    const int fd = socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return note_failure(errno);
    Socket& attempt = attempts.emplace_back(timer.get_executor(), endpoint.protocol(), fd);
    ++running;
    attempt.async_connect(endpoint, [self = shared_from_this(), &attempt](ErrorCode failure) {
      --self->running;
      if (failure) self->note_failure(failure.value());
      if (!failure && self->winner == nullptr) self->winner = &attempt;
      self->timer.cancel();
    });
  }

  /// A refusal says more than the lack of a route for one family.
  void note_failure(int code) {
    if (error != ECONNREFUSED) error = code;
  }

  asio::steady_timer timer;
  std::list<Socket> attempts;
  Socket* winner = nullptr;
  int running = 0;
  int error = EHOSTUNREACH;
};

Failure connection_failure(const Endpoint& target, int error) {
  SocksReply kind = SocksReply::kHostUnreachable;
  if (error == ECONNREFUSED) kind = SocksReply::kRefused;
  if (error == ENETUNREACH) kind = SocksReply::kNetworkUnreachable;
  return {kind, cat("policyc: cannot connect to ", target.str(), ": ", describe_errno(error), '\n')};
}

Task<std::optional<Failure>> connect_to_any(Socket& server, const Route& route) {
  const auto race = std::make_shared<Race>(server.get_executor());
  const std::vector<Address> order = dialling_order(route.addresses);
  const Clock::time_point limit = Clock::now() + kConnectTime;
  size_t next = 0;
  while (race->winner == nullptr && (next < order.size() || race->running > 0) && Clock::now() < limit) {
    if (next < order.size()) race->enter(socket_endpoint(order[next++], route.target.port));
    if (race->running > 0) co_await doze(race->timer, kAttemptDelay);
  }
  if (race->winner != nullptr) server = std::move(*race->winner);
  for (Socket& attempt : race->attempts) attempt = Socket(server.get_executor());
  if (race->winner == nullptr) co_return connection_failure(route.target, race->running > 0 ? ETIMEDOUT : race->error);
  server.non_blocking(true);
  server.set_option(asio::ip::tcp::no_delay(true));
  server.set_option(Socket::keep_alive(true));
  co_return std::nullopt;
}

Task<std::optional<Failure>> dial_outside(Session& session, Route& route) {
  if (route.may_be_waiting && !has_loopback_listener(route.target.port)) {
    co_return connection_failure(route.target, ECONNREFUSED);
  }
  std::optional<Failure> failure = session.gate.admit(route);
  if (!failure && route.addresses.empty()) failure = co_await resolve(session.client.socket.get_executor(), route);
  if (!failure) failure = session.gate.screen_addresses(route);
  if (!failure) failure = co_await connect_to_any(session.server.socket, route);
  co_return failure;
}

}  // namespace

Task<std::optional<Failure>> dial(Session& session, Route& route) {
  session.deadline = Clock::time_point::max();  // Each step has its own limit.
  session.sending = !session.client.inbox.empty();
  session.server.close();
  session.server.inbox.clear();
  std::optional<Failure> failure;
  try {
    const bool is_local = co_await reach_workspace_server(session.doors, route.target, session.server.socket);
    if (!is_local) failure = co_await dial_outside(session, route);
  } catch (const Error& error) {
    failure = Failure{SocksReply::kFailure, cat("policyc: ", error.what(), '\n')};
  }
  session.sending = true;
  co_return failure;
}

}  // namespace policyc::proxy
