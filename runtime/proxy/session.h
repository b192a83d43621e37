// One client connection, and the coroutines that serve it. All of them run on the proxy's one thread.
#pragma once

// Boost 1.74 uses std::exchange without including it.
#include <utility>
// Asio follows.
#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/proxy/door.h"
#include "runtime/proxy/gate.h"
#include "runtime/proxy/secrets.h"
#include "runtime/proxy/tls.h"

namespace policyc::proxy {

namespace asio = boost::asio;
template <typename T = void>
using Task = asio::awaitable<T>;
using Socket = asio::ip::tcp::socket;
using Clock = std::chrono::steady_clock;
using ErrorCode = boost::system::error_code;

inline constexpr size_t kRelayBufferSize = size_t{64} << 10;
inline constexpr auto kHandshakeTime = std::chrono::seconds(30);
inline constexpr std::string_view kOnlyHttp = "it has http rules, and this is not HTTP/1";

/// A completion token that stores a failure instead of throwing it.
inline auto into(ErrorCode& error) { return asio::redirect_error(asio::use_awaitable, error); }

/// One end of a session.
struct Peer {
  Socket socket;
  std::string inbox;  ///< Received, and not yet used.
  bool finished = false;
  std::shared_ptr<TlsStream> tls;  ///< Once set, `receive` and `send` go through it.

  /// Adds to `inbox`. False at the end of the stream; throws if the connection breaks.
  Task<bool> receive();
  /// False if the connection is broken.
  Task<bool> send(std::string_view bytes);
  /// For a reply so short, on a connection so new, that it cannot have to wait.
  void send_now(std::string_view bytes);
  /// Sends the end of the stream, and leaves the other direction open.
  void finish();
  /// As `finish`, and first tells a TLS peer that nothing is missing.
  Task<> conclude();
  void close();
};

struct Session : std::enable_shared_from_this<Session> {
  Session(Gate& shared_gate, const Doors& shared_doors, TlsContexts& shared_tls, const Secrets* shared_secrets,
          Socket accepted);

  /// Runs `task` beside the others, keeping the session alive. If it throws, the session is aborted.
  void spawn(Task<> task);
  /// Closes both ends, so that the client sees a failure where it has not seen a clean end already.
  void abort();
  /// Sends a last message, and waits briefly for the client to close so that a reset does not overtake it.
  Task<> part_with(std::string message);

  /// Whether the deadline has passed. It is put off while a slow client has yet to get the end of an answer.
  bool is_overdue();
  bool is_revoked() { return dialled && gate.is_revoked(*dialled); }

  Gate& gate;
  const Doors& doors;
  TlsContexts& tls;
  const Secrets* secrets;  ///< May be null.
  Peer client;
  Peer server;
  std::optional<Route> dialled;                                ///< Where `server` leads, if that is outside.
  Clock::time_point deadline = Clock::now() + kHandshakeTime;  ///< When it is aborted, give or take a second.
  std::function<void()> on_overdue;                            ///< Says why, if the deadline passes.
  bool sending = true;  ///< The client may have sent data that the server has yet to get.
};

/// Checks the route, resolves it, checks its addresses and connects `session.server` to one of them. It is the only
/// code that opens a connection to the outside. A loopback port that a command of this workspace serves comes first.
Task<std::optional<Failure>> dial(Session& session, Route& route);

/// Adds the addresses of the route's name, if they can be found in `time`.
Task<> find_addresses(asio::any_io_executor executor, Route& route, Clock::duration time);
/// As `dial`, once the gate knows the addresses that it needs to judge the route.
Task<std::optional<Failure>> reach(Session& session, Route& route);
/// Starts TLS on the dialled connection, and verifies that it leads to `target`.
Task<std::optional<Failure>> secure_server(Session& session, const Endpoint& target);
/// Serves or refuses a tunnel that the gate inspects. False if it turns out to need neither, and is still untouched.
Task<bool> intercept(Session& session, Route& route);

/// Carries bytes both ways, the inboxes first. For a route to a name, checks the client's opening.
Task<> tunnel(Session& session, Route route);
/// As `tunnel`, for a connection whose host has been checked already.
Task<> relay(Session& session, Scrubber scrubber = {});
/// Ends `to` in the way that `from` has ended, so that a TLS stream that was cut short still shows as that.
Task<> pass_end(const Peer& from, Peer& to);

Task<> serve_socks(Session& session);
/// `inside` a tunnel, the client talks as if to its host, which has been dialled. Otherwise it talks to a proxy.
Task<> serve_http(Session& session, const Route* inside = nullptr);

}  // namespace policyc::proxy
