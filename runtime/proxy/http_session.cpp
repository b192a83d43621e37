#include "runtime/proxy/session.h"
// Asio needs what session.h includes first.
#include "base/error.h"
#include "runtime/proxy/http_message.h"
#include "runtime/proxy/http_reply.h"
#include "runtime/proxy/local_servers.h"

namespace policyc::proxy {
namespace {

constexpr uint16_t kHttpPort = 80;
constexpr unsigned kSwitchingProtocols = 101;
constexpr unsigned kFirstFinalStatus = 200;
constexpr auto kKeepAliveTime = std::chrono::minutes(2);

/// kNeedsMore means that the stream ended first.
Task<HttpProgress> receive_head(Peer& from, HttpMessage& message) {
  for (;;) {
    const HttpProgress progress = message.read_head(from.inbox);
    if (progress != HttpProgress::kNeedsMore) co_return progress;
    if (const bool more = co_await from.receive(); !more) co_return progress;
  }
}

/// Sends `out`, then the body as it arrives. False if `to` takes no more; throws if the body is broken or cut short.
Task<bool> forward_message(Peer& from, Peer& to, HttpMessage& message, std::string out) {
  for (;; out.clear()) {
    const HttpProgress progress = message.read_body(from.inbox, out);
    if (progress != HttpProgress::kDone && progress != HttpProgress::kNeedsMore) throw Error("malformed HTTP body");
    const bool sent = co_await to.send(out);
    if (!sent || progress == HttpProgress::kDone) co_return sent;
    const bool more = co_await from.receive();
    if (!more && message.ends_with_connection()) co_return true;
    if (!more) throw Error("truncated HTTP body");
  }
}

/// A request on its way out. It runs beside the response, which may start before the request's body has ended.
struct Upload {
  std::unique_ptr<HttpRequest> request = HttpRequest::make();
  bool running = false;
  bool complete = false;
};

Task<> run_upload(Session& session, std::shared_ptr<Upload> upload, std::string head) {
  upload->complete = co_await forward_message(session.client, session.server, *upload->request, std::move(head));
  upload->running = false;
  session.sending = false;
}

bool is_idle_and_open(Peer& server) {
  char byte = 0;
  return server.inbox.empty() && recv(server.socket.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
         errno == EAGAIN;
}

/// Serves the requests of one connection in turn. Each step answers whether another request may follow.
class HttpConversation {
 public:
  explicit HttpConversation(Session& session) : session_(session) {}

  Task<bool> serve_request() {
    upload_ = std::make_shared<Upload>();
    HttpRequest& request = *upload_->request;
    const HttpProgress progress = co_await receive_head(session_.client, request);
    if (progress == HttpProgress::kNeedsMore) co_return false;
    if (progress == HttpProgress::kTooLarge) {
      co_return co_await end_with(
          http_reply("431 Request Header Fields Too Large",
                     cat("policyc: a request's header may have at most ", kMaxHttpHeadSize, " bytes\n")));
    }
    if (progress == HttpProgress::kMalformed) co_return co_await reject("the request is malformed or ambiguous");
    if (request.method() == "CONNECT") co_return co_await open_tunnel(request);
    co_return co_await forward(request);
  }

 private:
  Task<bool> end_with(std::string reply) {
    if (upload_->running) {
      // The upload is reading from the client, and ends the session when either side closes.
      co_await session_.client.send(reply);
      session_.client.finish();
      session_.deadline = Clock::now() + kHandshakeTime;
    } else {
      co_await session_.part_with(std::move(reply));
    }
    co_return false;
  }

  Task<bool> reject(std::string_view reason) {
    return end_with(http_reply("400 Bad Request", cat("policyc: ", reason, '\n')));
  }

  Task<bool> fail(const Failure& failure) { return end_with(http_reply(failure)); }

  Task<bool> open_tunnel(const HttpRequest& request) {
    if (!request.is_finished()) co_return co_await reject("CONNECT takes no body");
    const std::optional<Endpoint> target = Endpoint::parse(request.target());
    if (!target) co_return co_await fail_as_invalid(request.target());
    Route route = session_.gate.route_to(*target);
    const std::optional<Failure> failure = co_await dial(session_, route);
    if (failure) co_return co_await fail(*failure);
    co_await session_.client.send("HTTP/1.1 200 Connection established\r\n\r\n");
    co_await tunnel(session_, std::move(route));
    co_return false;
  }

  Task<bool> fail_as_invalid(std::string_view target) { return fail(session_.gate.refuse_invalid(target)); }

  Task<bool> forward(const HttpRequest& request) {
    const std::optional<HttpUrl> url = split_http_url(request.target());
    if (!url) co_return co_await reject("this is a proxy: send a whole http:// URL, or CONNECT for any other scheme");
    const std::optional<Endpoint> target = Endpoint::parse(url->authority, kHttpPort);
    if (!target) co_return co_await fail_as_invalid(url->authority);
    const std::string_view host = request.host().value_or(url->authority);
    Route route = session_.gate.route_to(*target);
    route.is_plain_http = true;

    // A loopback port may be a command's own, which only dialling shows.
    std::optional<Failure> failure;
    if (loopback_addresses(route.target.host).empty()) failure = session_.gate.admit(route);
    if (!failure && Endpoint::parse(host, target->port) != target) {
      failure = session_.gate.refuse_other_host(*target, host);
    }
    const bool reused = connected_ == target && is_idle_and_open(session_.server) && !session_.is_revoked();
    if (!failure && !reused) failure = co_await dial(session_, route);
    if (failure) co_return co_await fail(*failure);
    connected_ = target;

    session_.deadline = Clock::time_point::max();
    upload_->running = true;
    if (request.is_finished()) {
      co_await run_upload(session_, upload_, request.forwarded_head(url->path, host));
    } else {
      session_.spawn(run_upload(session_, upload_, request.forwarded_head(url->path, host)));
    }
    co_return co_await return_response(request, reused);
  }

  Task<bool> return_response(const HttpRequest& request, bool reused) {
    std::unique_ptr<HttpResponse> response;
    bool keep_alive = false;
    do {
      response = HttpResponse::make(request);
      const HttpProgress progress = co_await receive_head(session_.server, *response);
      // A server may close an idle connection at any moment. The client knows to try again if it sees just that.
      if (progress == HttpProgress::kNeedsMore && reused) co_return co_await end_with("");
      const bool switches = progress == HttpProgress::kDone && response->status() == kSwitchingProtocols;
      if (progress != HttpProgress::kDone || (switches && !(request.wants_upgrade() && upload_->complete))) {
        co_return co_await end_with(http_reply("502 Bad Gateway", "policyc: the server sent no valid HTTP response\n"));
      }
      keep_alive = request.keeps_alive() && !response->ends_with_connection();
      const bool sent =
          co_await forward_message(session_.server, session_.client, *response, response->forwarded_head(keep_alive));
      if (!sent) throw Error("the client has gone");
      if (switches) {
        co_await relay(session_);
        co_return false;
      }
    } while (response->status() < kFirstFinalStatus);
    if (!keep_alive || !upload_->complete) co_return co_await end_with("");
    if (!response->keeps_alive()) session_.server.close();
    co_return true;
  }

  Session& session_;
  std::shared_ptr<Upload> upload_;
  std::optional<Endpoint> connected_;
};

}  // namespace

Task<> serve_http(Session& session) {
  HttpConversation conversation(session);
  for (;;) {
    const bool more = co_await conversation.serve_request();
    if (!more) break;
    session.sending = true;
    session.deadline = Clock::now() + kKeepAliveTime;
  }
}

}  // namespace policyc::proxy
