// Connects a session to its server: a command's own, one outside, or one behind an upstream proxy.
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
#include "runtime/proxy/upstream.h"

namespace policyc::proxy {
namespace {

constexpr size_t kMaxAddressesTried = 16;
/// The head start that each address has over the next (RFC 8305).
constexpr auto kAttemptDelay = std::chrono::milliseconds(250);
constexpr auto kConnectTime = std::chrono::seconds(30);
/// Behind a company's proxy, the local name server may never answer for outside names.
constexpr auto kLookupTimeBehindProxy = std::chrono::milliseconds(300);
constexpr uint16_t kPlainHttpPort = 80;

/// Sleeps for `time`, or until the timer is cancelled.
Task<> doze(asio::steady_timer& timer, Clock::duration time) {
  ErrorCode woken;
  timer.expires_after(time);
  co_await timer.async_wait(into(woken));
}

Task<std::optional<Failure>> resolve(asio::any_io_executor executor, Route& route, Clock::duration time = kConnectTime,
                                     Lookup::Search search = Lookup::Search::kExact) {
  const Clock::time_point limit = Clock::now() + time;
  Lookup lookup(route.target.host, search);
  const auto timer = std::make_shared<asio::steady_timer>(executor);
  asio::posix::stream_descriptor ready(executor, must(fcntl(lookup.fd(), F_DUPFD_CLOEXEC, 0), "watch a name lookup"));
  for (lookup.advance(); !lookup.done() && Clock::now() < limit; lookup.advance()) {
    ready.async_wait(asio::posix::stream_descriptor::wait_read, [timer](ErrorCode cancelled) {
      if (!cancelled) timer->cancel();
    });
    co_await doze(*timer, std::min<Clock::duration>(lookup.patience(), limit - Clock::now()));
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

/// Loopback, link-local and the like would mean another machine to a proxy.
bool has_local_address(const Route& route) {
  return std::ranges::any_of(route.addresses, [](const Address& address) {
    return std::ranges::any_of(guarded_ranges(),
                               [&](const GuardedRange& guard) { return guard.range.contains(address); });
  });
}

/// A proxy may pick any of the addresses, so each has to pass.
std::optional<Failure> screen_each_address(Gate& gate, const Route& route) {
  for (const Address& address : route.addresses) {
    Route single = route;
    single.addresses = {address};
    if (auto failure = gate.screen_addresses(single)) return failure;
  }
  return std::nullopt;
}

/// The user chose this address, so the policy has no say in it.
Task<std::optional<Failure>> connect_to_upstream(Socket& server, const Upstream& upstream) {
  const Host& host = upstream.endpoint.host;
  Route route{upstream.endpoint, loopback_addresses(host)};
  if (route.addresses.empty()) {
    route.addresses = host.address() ? std::vector{*host.address()} : HostsFile().addresses_of(host);
  }
  std::optional<Failure> failure;
  if (route.addresses.empty()) {
    failure = co_await resolve(server.get_executor(), route, kConnectTime, Lookup::Search::kWithDomains);
  }
  if (!failure) failure = co_await connect_to_any(server, route);
  if (!failure) co_return std::nullopt;
  const std::string_view problem = trim(std::string_view(failure->message).substr(failure->message.find(' ')));
  co_return upstream_failure(cat("cannot use the proxy in ", upstream.variable, ": ", problem));
}

Task<std::optional<Failure>> dial_upstream(Session& session, Route& route, const Upstream& upstream) {
  if (route.addresses.empty()) co_await resolve(session.client.socket.get_executor(), route, kLookupTimeBehindProxy);
  std::optional<Failure> failure = screen_each_address(session.gate, route);
  if (failure) co_return failure;
  if (has_local_address(route)) co_return co_await connect_to_any(session.server.socket, route);
  failure = co_await connect_to_upstream(session.server.socket, upstream);
  if (failure) co_return failure;
  if (!route.is_plain_http) co_return co_await tunnel_through(session, upstream, route.target);
  request_through(session, upstream, route.target);
  co_return std::nullopt;
}

Task<std::optional<Failure>> dial_outside(Session& session, Route& route) {
  if (route.may_be_waiting && !has_loopback_listener(route.target.port)) {
    co_return connection_failure(route.target, ECONNREFUSED);
  }
  std::optional<Failure> failure = session.gate.admit(route);
  if (!failure && !has_local_address(route)) {
    route.is_plain_http = route.is_plain_http || route.target.port == kPlainHttpPort;
    std::optional<Upstream> upstream;
    try {
      upstream = choose_upstream(current_environment(), route.target, route.is_plain_http);
    } catch (const Error& error) {
      failure = upstream_failure(error.what());
    }
    if (upstream) co_return co_await dial_upstream(session, route, *upstream);
  }
  if (!failure && route.addresses.empty()) failure = co_await resolve(session.client.socket.get_executor(), route);
  if (!failure) failure = session.gate.screen_addresses(route);
  if (!failure) failure = co_await connect_to_any(session.server.socket, route);
  co_return failure;
}

}  // namespace

Task<> find_addresses(asio::any_io_executor executor, Route& route, Clock::duration time) {
  co_await resolve(std::move(executor), route, time);
}

Task<std::optional<Failure>> dial(Session& session, Route& route) {
  session.deadline = Clock::time_point::max();  // Each step has its own limit.
  session.sending = !session.client.inbox.empty();
  session.server.close();
  session.server.inbox.clear();
  session.dialled.reset();
  std::optional<Failure> failure;
  try {
    const bool is_local = co_await reach_workspace_server(session.doors, route.target, session.server.socket);
    if (!is_local) failure = co_await dial_outside(session, route);
    if (!is_local && !failure) session.dialled = route;
  } catch (const Error& error) {
    failure = Failure{SocksReply::kFailure, cat("policyc: ", error.what(), '\n')};
  }
  session.sending = true;
  co_return failure;
}

}  // namespace policyc::proxy
