// Takes over the tunnels whose requests have to be read. Until a request has been judged, no byte passes either way.
#include "runtime/proxy/session.h"
// Asio needs what session.h includes first.
#include "base/error.h"
#include "base/text.h"
#include "runtime/proxy/http_reply.h"

namespace policyc::proxy {
namespace {

constexpr auto kRuledLookupTime = std::chrono::seconds(2);

/// False if the server has sent something before the client did.
Task<bool> client_speaks_first(Session& session) {
  if (!session.client.inbox.empty()) co_return true;
  if (!session.server.inbox.empty()) co_return false;
  const auto bell =
      std::make_shared<asio::steady_timer>(session.client.socket.get_executor(), Clock::time_point::max());
  const auto ring = [bell](ErrorCode /*any*/) { bell->cancel(); };
  session.client.socket.async_wait(Socket::wait_read, ring);
  session.server.socket.async_wait(Socket::wait_read, ring);
  ErrorCode rung;
  co_await bell->async_wait(into(rung));
  session.client.socket.cancel();
  session.server.socket.cancel();
  const size_t from_client = session.client.socket.available();
  if (from_client > 0) co_return true;
  // A server that only closed is dialled again for the first request. With no rules, the client learns of it at once.
  co_return session.server.socket.available(rung) == 0 && session.deadline != Clock::time_point::max();
}

/// Nothing if the stream ends first. Unless `needs_http`, it waits only to see whether the stream is TLS.
Task<std::optional<Opening>> receive_opening(Peer& client, bool needs_http) {
  for (;;) {
    Opening opening = read_opening(client.inbox);
    const bool is_undecided = opening.state == Opening::State::kUndecided;
    const bool may_be_tls = client.inbox.empty() || (client.inbox.size() == 1 && client.inbox[0] == '\x16');
    if (is_undecided ? !needs_http && !may_be_tls : opening.state != Opening::State::kIncomplete) co_return opening;
    if (const bool more = co_await client.receive(); !more) co_return std::nullopt;
  }
}

/// Makes `peer` speak TLS. Its inbox holds the start. False if the handshake fails or the stream ends.
Task<bool> shake_hands(Peer& peer, std::shared_ptr<TlsStream> tls) {
  for (;;) {
    tls->incoming += std::exchange(peer.inbox, {});
    const TlsStream::Step step = tls->handshake();
    const std::string flight = std::exchange(tls->outgoing, {});
    const bool sent = co_await peer.send(flight);
    if (step == TlsStream::Step::kDone) break;
    if (step == TlsStream::Step::kFailed || !sent) co_return false;
    if (const bool more = co_await peer.receive(); !more) co_return false;
  }
  peer.tls = std::move(tls);
  co_return true;
}

Task<bool> secure_client(Session& session, const Endpoint& target) {
  std::shared_ptr<TlsStream> tls;
  try {
    tls = session.tls.toward_client(target.host);
  } catch (const Error& error) {
    session.gate.refuse_stream(target, error.what());
    throw;
  }
  const bool secured = co_await shake_hands(session.client, tls);
  if (!secured && !tls->problem().empty()) {
    session.gate.refuse_stream(target, cat("its requests must be read, which needs HTTP/1.1 and a client that trusts "
                                           "$SSL_CERT_FILE: ",
                                           tls->problem()));
  }
  co_return secured;
}

Task<> look_up_ruled_name(Gate& gate, Route route, std::shared_ptr<asio::steady_timer> bell,
                          std::shared_ptr<size_t> left) {
  co_await find_addresses(bell->get_executor(), route, kRuledLookupTime);
  gate.note_addresses(route);
  if (--*left == 0) bell->cancel();
}

}  // namespace

Task<std::optional<Failure>> reach(Session& session, Route& route) {
  const std::vector<Host> names = session.gate.ruled_names_to_look_up(route);
  if (!names.empty()) {
    const auto bell = std::make_shared<asio::steady_timer>(session.client.socket.get_executor(), kRuledLookupTime);
    const auto left = std::make_shared<size_t>(names.size());
    for (const Host& name : names) session.spawn(look_up_ruled_name(session.gate, Route{{name}}, bell, left));
    ErrorCode rung;
    if (*left > 0) co_await bell->async_wait(into(rung));
    if (!session.client.socket.is_open()) throw Error("the session has ended");
    session.gate.note_ruled_names_known();
  }
  co_return co_await dial(session, route);
}

Task<std::optional<Failure>> secure_server(Session& session, const Endpoint& target) {
  asio::steady_timer limit(session.client.socket.get_executor(), kHandshakeTime);
  limit.async_wait([kept = session.shared_from_this()](ErrorCode cancelled) {
    if (!cancelled) ::shutdown(kept->server.socket.native_handle(), SHUT_RDWR);
  });
  std::string problem = "it did not finish the handshake";
  try {
    const std::shared_ptr<TlsStream> tls = session.tls.toward_server(target.host);
    if (const bool secured = co_await shake_hands(session.server, tls); secured) co_return std::nullopt;
    if (tls->is_untrusted()) {
      Failure failure = session.gate.refuse_stream(
          target, cat("its certificate cannot be verified by ", session.tls.trust_account(), ": ", tls->problem()),
          "outside the sandbox, point SSL_CERT_FILE at the server's authority");
      failure.kind = SocksReply::kFailure;
      co_return failure;
    }
    if (!tls->problem().empty()) problem = tls->problem();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  co_return Failure{SocksReply::kFailure, cat("policyc: no TLS with ", target.str(), ": ", problem, '\n')};
}

Task<bool> intercept(Session& session, Route& route) {
  Gate& gate = session.gate;
  const bool may_need_http = gate.restricts(route);
  session.deadline = may_need_http ? Clock::now() + kHandshakeTime : Clock::time_point::max();
  session.on_overdue = [&gate, target = route.target] { gate.refuse_stream(target, "it sent no request in time"); };

  std::optional<Opening> opening = Opening();
  if (const bool is_client = co_await client_speaks_first(session); is_client) {
    session.deadline = Clock::now() + kHandshakeTime;
    opening = co_await receive_opening(session.client, may_need_http);
    if (!opening) co_return true;
  }
  std::optional<Failure> failure = gate.settle(route, *opening);
  const bool is_restricted = gate.restricts(route);
  // Plain HTTP to another name at a ruled address is read too, so that a later request cannot name the ruled host.
  const bool is_read = opening->is_tls ? gate.inspects(route) : may_need_http && opening->is_http;
  if (!failure && !is_read && !is_restricted) {
    session.on_overdue = nullptr;
    co_return false;
  }
  if (!failure) failure = gate.screen_opening(route, *opening);
  if (!failure && !is_read) failure = gate.refuse_stream(route.target, kOnlyHttp);
  if (failure) {
    session.on_overdue = nullptr;
    co_await session.part_with(refusal_of(*opening, *failure));
    co_return true;
  }

  if (opening->is_tls) {
    if (const bool secured = co_await secure_client(session, route.target); !secured) co_return true;
  }
  session.on_overdue = nullptr;
  co_await serve_http(session, &route);
  co_return true;
}

}  // namespace policyc::proxy
