#include "runtime/proxy/session.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>

#include "runtime/proxy/http_reply.h"
#include "runtime/proxy/proxy.h"
#include "runtime/proxy/pump.h"

namespace policyc::proxy {
namespace {

constexpr auto kPartingTime = std::chrono::seconds(2);
/// How long a redirected `connect` is kept waiting. A failure after that shows as a reset.
constexpr auto kRedirectPatience = std::chrono::seconds(1);
constexpr std::string_view kTlsAccessDenied("\x15\x03\x03\x00\x02\x02\x31", 7);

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
      session.client.send_now(opening.is_tls ? std::string(kTlsAccessDenied) : http_reply(*failure));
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
  co_await pump(session.client, session.server);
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
  const std::optional<Failure> failure = co_await dial(session, route);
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

Task<bool> Peer::receive() {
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

Task<bool> Peer::send(std::string_view bytes) {
  ErrorCode error;
  if (!bytes.empty()) co_await asio::async_write(socket, asio::buffer(bytes.data(), bytes.size()), into(error));
  co_return !error;
}

void Peer::send_now(std::string_view bytes) {
  ::send(socket.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void Peer::finish() {
  ::shutdown(socket.native_handle(), SHUT_WR);
  finished = true;
}

void Peer::close() { socket = Socket(socket.get_executor()); }

Session::Session(Gate& shared_gate, const Doors& shared_doors, Socket accepted)
    : gate(shared_gate),
      doors(shared_doors),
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

Task<> Session::part_with(std::string message) {
  sending = false;
  deadline = Clock::now() + kPartingTime;
  co_await client.send(message);
  client.finish();
  server.close();
  for (bool more = true; more; client.inbox.clear()) more = co_await client.receive();
}

Task<> relay(Session& session) {
  session.deadline = Clock::time_point::max();
  session.sending = true;
  session.spawn(pump(session.server, session.client));
  co_await pump_outward(session);
}

Task<> tunnel(Session& session, Route route) {
  session.deadline = Clock::time_point::max();
  session.sending = true;
  // This direction starts at once, for protocols in which the server speaks first.
  session.spawn(pump(session.server, session.client));
  // A rule for an address allows whatever is served there.
  if (!route.target.host.address() && !route.target.host.is_localhost()) {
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
