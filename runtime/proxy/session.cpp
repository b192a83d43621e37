#include "runtime/proxy/session.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>

#include "base/error.h"
#include "runtime/proxy/http_reply.h"
#include "runtime/proxy/proxy.h"
#include "runtime/proxy/pump.h"

namespace policyc::proxy {
namespace {

constexpr auto kPartingTime = std::chrono::seconds(2);
/// How long a redirected `connect` is kept waiting. A failure after that shows as a reset.
constexpr auto kRedirectPatience = std::chrono::seconds(1);

Task<bool> receive_bytes(Socket& socket, std::string& inbox) {
  for (;;) {
    // Making room only for what has arrived keeps an idle connection from holding a buffer.
    const size_t held = inbox.size();
    ErrorCode error;
    inbox.resize(held + std::clamp<size_t>(socket.available(error), 1, kRelayBufferSize));
    inbox.resize(held + socket.read_some(asio::buffer(inbox) + held, error));
    if (error == asio::error::eof) co_return false;
    if (!error) {
      co_await asio::post(socket.get_executor(), asio::use_awaitable);  // Other sessions get their turn.
      co_return true;
    }
    if (error != asio::error::would_block) throw boost::system::system_error(error);
    co_await socket.async_wait(Socket::wait_read, asio::use_awaitable);
  }
}

Task<bool> send_bytes(Socket& socket, std::string_view bytes) {
  ErrorCode error;
  if (!bytes.empty()) co_await asio::async_write(socket, asio::buffer(bytes.data(), bytes.size()), into(error));
  co_return !error;
}

Task<bool> receive_decrypted(Socket& socket, std::shared_ptr<TlsStream> tls, std::string& inbox) {
  for (const size_t held = inbox.size();;) {
    const TlsStream::Step step = tls->read(inbox);
    if (inbox.size() > held) co_return true;
    if (step == TlsStream::Step::kDone) co_return false;
    // A peer could ask for replies without end, and never read them.
    if (step == TlsStream::Step::kFailed || tls->outgoing.size() > kRelayBufferSize) throw Error("broken TLS");
    if (const bool more = co_await receive_bytes(socket, tls->incoming); !more) co_return false;
  }
}

/// As `pump`, for streams that are decrypted or scrubbed on the way.
Task<> pump_pieces(Peer& from, Peer& to, Scrubber scrubber) {
  for (bool open = true; open;) {
    std::string piece = std::exchange(from.inbox, {});
    scrubber.scrub(piece);  // Holding back the end of a piece would stall the message that it belongs to.
    open = co_await to.send(piece);
    if (open) open = co_await from.receive();
  }
  co_await pass_end(from, to);
}

/// Leaves in the inbox what has yet to be passed on. False if the opening was refused.
Task<bool> check_opening(Session& session, const Route& route) {
  std::string& bytes = session.client.inbox;
  size_t passed = 0;
  for (;;) {
    const Opening opening = read_opening(bytes);
    if (opening.state == Opening::State::kUndecided) {
      co_await session.server.send(std::string_view(bytes).substr(passed));
      passed = bytes.size();
    } else if (opening.state != Opening::State::kIncomplete) {
      const auto failure = session.gate.screen_opening(route, opening);
      if (!failure) break;
      session.client.send_now(refusal_of(opening, *failure));
      co_return false;
    }
    const bool more = co_await session.client.receive();
    if (!more) {
      bytes.resize(passed);
      break;
    }
  }
  bytes.erase(0, passed);
  co_return true;
}

Task<> pump_outward(Session& session) {
  if (session.client.tls || session.server.tls) {
    co_await pump_pieces(session.client, session.server, Scrubber());
  } else {
    co_await pump(session.client, session.server);
  }
  session.sending = false;
}

/// Sends the one reply that a SOCKS request gets. False if it has gone already.
bool reply_once(Session& session, bool& replied, SocksReply reply) {
  if (std::exchange(replied, true)) return false;
  session.client.send_now(socks_reply(reply));
  return true;
}

Task<> open_socks_tunnel(Session& session, Route route, bool redirected) {
  const auto replied = std::make_shared<bool>(false);
  asio::steady_timer patience(session.client.socket.get_executor(), kRedirectPatience);
  if (redirected) {
    patience.async_wait([kept = session.shared_from_this(), replied](ErrorCode cancelled) {
      if (!cancelled) reply_once(*kept, *replied, SocksReply::kSucceeded);
    });
  }
  const std::optional<Failure> failure = co_await reach(session, route);
  patience.cancel();
  SocksReply reply = failure ? failure->kind : SocksReply::kSucceeded;
  // To the client, such a port is simply one on which nothing in the sandbox listens.
  const std::optional<Address>& address = route.target.host.address();
  if (failure && redirected && address && address->is_loopback()) reply = SocksReply::kRefused;
  const bool in_time = reply_once(session, *replied, reply);
  if (!failure) {
    co_await tunnel(session, std::move(route));
  } else if (in_time) {
    co_await session.part_with("");
  } else {
    session.abort();
  }
}

}  // namespace

Task<bool> Peer::receive() { return tls ? receive_decrypted(socket, tls, inbox) : receive_bytes(socket, inbox); }

Task<bool> Peer::send(std::string_view bytes) {
  if (!tls) co_return co_await send_bytes(socket, bytes);
  if (!tls->write(bytes)) co_return false;
  const std::string records = std::exchange(tls->outgoing, {});
  co_return co_await send_bytes(socket, records);
}

Task<> Peer::conclude() {
  if (tls && !finished) {
    tls->announce_end();
    co_await send("");
  }
  finish();
}

void Peer::send_now(std::string_view bytes) {
  ::send(socket.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void Peer::finish() {
  ::shutdown(socket.native_handle(), SHUT_WR);
  finished = true;
}

void Peer::close() {
  socket = Socket(socket.get_executor());
  tls.reset();
}

Task<> pass_end(const Peer& from, Peer& to) {
  if (from.tls && !from.tls->peer_has_ended()) co_return to.finish();
  co_await to.conclude();
}

Session::Session(Gate& shared_gate, const Doors& shared_doors, TlsContexts& shared_tls, const Secrets* shared_secrets,
                 Socket accepted)
    : gate(shared_gate),
      doors(shared_doors),
      tls(shared_tls),
      secrets(shared_secrets),
      client{std::move(accepted)},
      server{Socket(client.socket.get_executor())} {}

void Session::spawn(Task<> task) {
  asio::co_spawn(client.socket.get_executor(), std::move(task),
                 [self = shared_from_this()](const std::exception_ptr& thrown) {
                   if (thrown) self->abort();
                 });
}

void Session::abort() {
  // A reset would drop the end of a finished response that a slow client has yet to read.
  const linger reset{client.finished ? 0 : 1, 0};
  setsockopt(client.socket.native_handle(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  client.close();
  server.close();
  sending = false;
}

bool Session::is_overdue() {
  if (deadline >= Clock::now()) return false;
  int unsent = 0;
  pollfd broken{client.socket.native_handle(), 0, 0};
  if (ioctl(broken.fd, SIOCOUTQNSD, &unsent) < 0 || unsent == 0 || poll(&broken, 1, 0) != 0) return true;
  deadline = Clock::now() + kHandshakeTime;
  return false;
}

Task<> Session::part_with(std::string message) {
  sending = false;
  deadline = Clock::now() + kPartingTime;
  co_await client.send(message);
  co_await client.conclude();
  server.close();
  client.tls.reset();  // What still comes is dropped unread.
  for (bool more = true; more; client.inbox.clear()) more = co_await client.receive();
}

Task<> relay(Session& session, Scrubber scrubber) {
  session.deadline = Clock::time_point::max();
  session.sending = true;
  const bool is_raw = !session.server.tls && scrubber.empty();
  session.spawn(is_raw ? pump(session.server, session.client)
                       : pump_pieces(session.server, session.client, std::move(scrubber)));
  co_await pump_outward(session);
}

Task<> tunnel(Session& session, Route route) {
  if (session.gate.inspects(route)) {
    if (const bool served = co_await intercept(session, route); served) co_return;
  }
  session.deadline = Clock::time_point::max();
  session.sending = true;
  // This direction starts at once, for protocols in which the server speaks first.
  session.spawn(pump(session.server, session.client));
  if (session.gate.checks_opening(route)) {
    const bool accepted = co_await check_opening(session, route);
    if (!accepted) co_return session.abort();
  }
  co_await pump_outward(session);
}

Task<> serve_socks(Session& session) {
  Peer& client = session.client;
  std::optional<SocksGreeting> greeting;
  while (!(greeting = parse_socks_greeting(client.inbox))) {
    if (const bool more = co_await client.receive(); !more) co_return;
  }
  client.inbox.erase(0, greeting->size);
  client.send_now(socks_greeting_reply(greeting->acceptable));
  if (!greeting->acceptable) co_return co_await session.part_with("");

  std::optional<SocksRequest> request;
  while (!(request = parse_socks_request(client.inbox))) {
    if (const bool more = co_await client.receive(); !more) co_return;
  }
  client.inbox.erase(0, request->size);

  const bool redirected = request->command == kSocksRedirected;
  const std::optional<Host> host = Host::parse(request->host);
  SocksReply refusal = SocksReply::kRefused;
  std::optional<Route> route;
  if (request->command != kSocksConnect && !redirected) {
    refusal = SocksReply::kUnknownCommand;
  } else if (!host) {
    refusal = session.gate.refuse_invalid(cat(request->host, ':', request->port)).kind;
  } else if (redirected) {
    route = session.gate.redirected_route({*host, request->port});
  } else {
    route = session.gate.route_to({*host, request->port});
  }
  if (!route) co_return co_await session.part_with(socks_reply(refusal));
  co_await open_socks_tunnel(session, std::move(*route), redirected);
}

}  // namespace policyc::proxy
