#include "runtime/proxy/upstream.h"

#include <sys/socket.h>

#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/proxy/http_message.h"
#include "runtime/proxy/http_reply.h"
#include "runtime/proxy/secrets.h"

namespace policyc::proxy {
namespace {

constexpr auto kUpstreamAnswerTime = std::chrono::seconds(30);
/// This includes the time that the origin takes.
constexpr auto kUpstreamResponseTime = std::chrono::minutes(10);
constexpr size_t kMaxUpstreamProblemsTold = 8;
constexpr unsigned kProxyAuthenticationRequired = 407;

/// kNeedsMore means that the stream ended or broke first.
Task<HttpProgress> await_head_from(Peer& from, HttpMessage& message) {
  HttpProgress progress = message.read_head(from.inbox);
  try {
    while (progress == HttpProgress::kNeedsMore) {
      if (const bool more = co_await from.receive(); !more) break;
      progress = message.read_head(from.inbox);
    }
  } catch (const boost::system::system_error&) {
    progress = HttpProgress::kNeedsMore;
  }
  co_return progress;
}

Failure unintelligible_upstream(const Upstream& upstream) {
  return upstream_failure(cat(upstream.str(), " sent no valid HTTP response"));
}

Failure silent_upstream(const Upstream& upstream, const Endpoint& target) {
  return upstream_failure(cat(upstream.str(), " did not answer in time for ", target.str()));
}

Failure unauthenticated_upstream(const Upstream& upstream) {
  return upstream_failure(cat(upstream.str(), upstream.token.empty()
                                                  ? " wants a user and password; write http://USER:PASSWORD@HOST:PORT"
                                                  : " refused the user and password, sent as Basic authentication"));
}

/// One plain request and its response. The client of `link` is the session that dialled, and its server is the proxy.
class UpstreamExchange : public std::enable_shared_from_this<UpstreamExchange> {
 public:
  UpstreamExchange(std::shared_ptr<Session> link, Upstream upstream, Endpoint target)
      : link_(std::move(link)), upstream_(std::move(upstream)), target_(std::move(target)) {}

  Task<> run(std::shared_ptr<UpstreamExchange> /*kept*/) {
    const HttpProgress progress = co_await await_head_from(link_->client, *request_);
    if (progress == HttpProgress::kNeedsMore) co_return link_->abort();
    // Any other target would change the host in the URL. A proxy answers TRACE with the request, password and all.
    if (progress != HttpProgress::kDone || !request_->target().starts_with('/') || request_->method() == "CONNECT" ||
        ascii_lower(request_->method()) == "trace") {
      const std::string reply =
          http_reply("400 Bad Request", cat("policyc: this request cannot be sent through ", upstream_.str(), '\n'));
      co_return co_await link_->part_with(reply);
    }
    link_->spawn(send_request(shared_from_this()));
    co_await return_response();
  }

 private:
  /// False if `to` takes no more.
  static Task<bool> pass_on(Peer& from, Peer& to, HttpMessage& message, std::string out) {
    for (;; out.clear()) {
      const HttpProgress progress = message.read_body(from.inbox, out);
      if (progress != HttpProgress::kDone && progress != HttpProgress::kNeedsMore) throw Error("malformed HTTP body");
      if (const bool sent = co_await to.send(out); !sent) co_return false;
      if (progress == HttpProgress::kDone) break;
      const bool more = co_await from.receive();
      if (!more && message.ends_with_connection()) break;
      if (!more) throw Error("truncated HTTP body");
    }
    out = message.rest_of_body();
    co_return co_await to.send(out);
  }

  Task<> send_request(std::shared_ptr<UpstreamExchange> /*kept*/) {
    std::string authority = target_.str();
    if (authority.ends_with(":80")) authority.resize(authority.size() - 3);
    std::string head =
        request_->forwarded_head(cat("http://", authority, request_->target()), request_->host().value_or(authority));
    head.insert(head.find("\r\n") + 2, upstream_.authorization());
    is_sent_ = co_await pass_on(link_->client, link_->server, *request_, std::move(head));
    if (is_answered_) co_return;
    patience_.expires_after(kUpstreamResponseTime);
    patience_.async_wait([weak = weak_from_this()](ErrorCode /*cancelled*/) {
      if (const auto self = weak.lock(); self && !self->is_answered_) self->link_->server.close();
    });
  }

  Task<> end_with(std::string reply) {
    co_await link_->client.send(reply);
    link_->client.finish();
  }

  Task<> return_response() {
    for (unsigned status = 100; status < 200;) {
      const auto response = HttpResponse::make(*request_);
      const HttpProgress progress = co_await await_head_from(link_->server, *response);
      status = progress == HttpProgress::kDone ? response->status() : 0;
      const bool switches = status == 101;
      is_answered_ = switches || status >= 200;
      if (!link_->client.socket.is_open()) co_return;
      if (!link_->server.socket.is_open()) co_return co_await end_with(http_reply(silent_upstream(upstream_, target_)));
      if (status == 0 || (switches && !(request_->wants_upgrade() && is_sent_))) {
        co_return co_await end_with(http_reply(unintelligible_upstream(upstream_)));
      }
      if (status == kProxyAuthenticationRequired) {
        co_return co_await end_with(http_reply(unauthenticated_upstream(upstream_)));
      }
      Scrubber scrubber;  // A proxy's error page may quote the request.
      if (status >= 400 && !upstream_.token.empty()) scrubber.watch(upstream_.token);
      std::string head = response->forwarded_head(status < 200);
      scrubber.scrub(head);
      if (!scrubber.empty()) response->scrub_body(scrubber);
      const bool sent = co_await pass_on(link_->server, link_->client, *response, std::move(head));
      if (sent && switches) co_return co_await relay(*link_);
    }
    link_->client.finish();
  }

  std::shared_ptr<Session> link_;
  Upstream upstream_;
  Endpoint target_;
  std::unique_ptr<HttpRequest> request_ = HttpRequest::make();
  asio::steady_timer patience_{link_->client.socket.get_executor()};
  bool is_sent_ = false;
  bool is_answered_ = false;
};

}  // namespace

Failure upstream_failure(const std::string& problem) {
  thread_local std::set<std::string> told;
  if (told.size() < kMaxUpstreamProblemsTold && told.insert(problem).second) tell(problem);
  return {SocksReply::kHostUnreachable, cat("policyc: ", problem, '\n')};
}

Task<std::optional<Failure>> tunnel_through(Session& session, const Upstream& upstream, const Endpoint& target) {
  asio::steady_timer patience(session.server.socket.get_executor(), kUpstreamAnswerTime);
  patience.async_wait([kept = session.shared_from_this()](ErrorCode cancelled) {
    if (!cancelled) kept->server.close();
  });
  const std::string request =
      cat("CONNECT ", target.str(), " HTTP/1.1\r\nHost: ", target.str(), "\r\n", upstream.authorization(), "\r\n");
  co_await session.server.send(request);

  // As after HEAD, no body follows a success, whatever the fields say.
  const auto bodiless = HttpRequest::make();
  std::string sample = "HEAD / HTTP/1.1\r\n\r\n";
  bodiless->read_head(sample);
  const auto response = HttpResponse::make(*bodiless);
  const HttpProgress progress = co_await await_head_from(session.server, *response);
  const bool in_time = patience.cancel() > 0;
  const unsigned status = progress == HttpProgress::kDone ? response->status() : 0;
  if (in_time && status / 100 == 2) co_return std::nullopt;

  session.server.close();
  session.server.inbox.clear();
  if (!in_time) co_return silent_upstream(upstream, target);
  if (status == 0) co_return unintelligible_upstream(upstream);
  if (status == kProxyAuthenticationRequired || status == 401) co_return unauthenticated_upstream(upstream);
  co_return upstream_failure(cat(upstream.str(), " refused to connect to ", target.str(), ", with status ", status));
}

void request_through(Session& session, const Upstream& upstream, const Endpoint& target) {
  int ends[2];
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make a socket pair");
  Socket near(session.server.socket.get_executor(), asio::ip::tcp::v4(), ends[0]);
  Socket far(session.server.socket.get_executor(), asio::ip::tcp::v4(), ends[1]);
  near.non_blocking(true);
  far.non_blocking(true);
  const auto link = std::make_shared<Session>(session.gate, session.doors, session.tls, nullptr, std::move(far));
  link->server.socket = std::exchange(session.server.socket, std::move(near));
  // The link has no deadline of its own: it ends when the session hangs up.
  link->client.socket.async_wait(Socket::wait_error, [link](ErrorCode /*closed*/) { link->abort(); });
  const auto exchange = std::make_shared<UpstreamExchange>(link, upstream, target);
  link->spawn(exchange->run(exchange));
}

}  // namespace policyc::proxy
