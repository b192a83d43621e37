// Serves a client that speaks HTTP, to the proxy or inside a tunnel, and puts each request to the gate.
#include "runtime/proxy/session.h"
// Asio needs what session.h includes first.
#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "runtime/proxy/http_message.h"
#include "runtime/proxy/http_reply.h"
#include "runtime/proxy/local_servers.h"

namespace policyc::proxy {
namespace {

constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;
constexpr unsigned kSwitchingProtocols = 101;
constexpr unsigned kFirstFinalStatus = 200;
/// A value can be far longer than its placeholder.
constexpr size_t kMaxSwapsPerRequest = 16;
constexpr auto kKeepAliveTime = std::chrono::minutes(2);
/// A field whose name ends so asks for an answer that is compressed or converted, where no secret could be found.
constexpr std::string_view kConvertingFields[] = {"accept-encoding", "accept-charset", "a-im",
                                                  "sec-websocket-extensions"};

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
    if (more) continue;
    if (!message.ends_with_connection()) throw Error("truncated HTTP body");
    out = message.rest_of_body();
    const bool ended = co_await to.send(out);
    co_await pass_end(from, to);
    co_return ended;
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
  if (server.tls && (server.tls->peer_has_ended() || !server.tls->incoming.empty())) return false;
  char byte = 0;
  return server.inbox.empty() && recv(server.socket.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
         errno == EAGAIN;
}

void ask_for_plain_answer(HttpRequest& request) {
  std::vector<std::string> unwanted;
  for (const std::string_view written : request.field_names()) {
    const std::string name = cat('-', normal_field_name(written));
    const auto ends_name = [&](std::string_view field) { return name.ends_with(cat('-', field)); };
    if (std::ranges::any_of(kConvertingFields, ends_name)) unwanted.emplace_back(written);
  }
  for (const std::string& name : unwanted) request.set_field(name, "");
  request.set_field("Accept-Encoding", "identity");
}

/// Serves the requests of one connection in turn. Each step answers whether another request may follow.
class HttpConversation {
 public:
  HttpConversation(Session& session, const Route* inside)
      : session_(session), tunnel_(inside), is_secure_(session.client.tls != nullptr) {
    if (inside != nullptr) connected_ = inside->target;
  }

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
    if (progress == HttpProgress::kMalformed) {
      if (tunnel_ != nullptr)
        session_.gate.refuse_stream(tunnel_->target, "its requests must be read, and this is not well-formed HTTP/1");
      co_return co_await reject("the request is malformed or ambiguous");
    }
    if (tunnel_ != nullptr) co_return co_await forward_in_tunnel(request);
    if (request.method() == "CONNECT") co_return co_await open_tunnel(request);
    co_return co_await forward_by_url(request);
  }

 private:
  Task<bool> end_with(std::string reply) {
    if (upload_->running) {
      // The upload is reading from the client, and ends the session when either side closes.
      co_await session_.client.send(reply);
      co_await session_.client.conclude();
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
    const std::optional<Failure> failure = co_await reach(session_, route);
    if (failure) co_return co_await fail(*failure);
    co_await session_.client.send("HTTP/1.1 200 Connection established\r\n\r\n");
    co_await tunnel(session_, std::move(route));
    co_return false;
  }

  Task<bool> fail_as_invalid(std::string_view target) { return fail(session_.gate.refuse_invalid(target)); }

  /// A request that was sent to the proxy as such. Some clients, such as axios, leave TLS to the proxy.
  Task<bool> forward_by_url(HttpRequest& request) {
    std::optional<HttpUrl> url = split_http_url(request.target(), "https://");
    is_secure_ = url.has_value();
    if (!url) url = split_http_url(request.target());
    if (!url) co_return co_await reject("this is a proxy: send a whole http:// or https:// URL, or CONNECT");
    const std::optional<Endpoint> target = Endpoint::parse(url->authority, is_secure_ ? kHttpsPort : kHttpPort);
    if (!target) co_return co_await fail_as_invalid(url->authority);
    const std::string_view host = request.host().value_or(url->authority);
    Route route = session_.gate.route_to(*target);
    route.is_plain_http = !is_secure_;

    // A loopback port may be a command's own, which only dialling shows.
    std::optional<Failure> failure;
    if (loopback_addresses(route.target.host).empty()) failure = session_.gate.admit(route);
    if (!failure && Endpoint::parse(host, target->port) != target) {
      failure = session_.gate.refuse_other_host(*target, host);
    }
    if (failure) co_return co_await fail(*failure);
    co_return co_await forward(request, std::move(route), url->path, std::string(host));
  }

  Task<bool> forward_in_tunnel(HttpRequest& request) {
    const Endpoint& target = tunnel_->target;
    std::optional<HttpUrl> url = split_http_url(request.target(), is_secure_ ? "https://" : "http://");
    if (!url && (request.target().starts_with('/') || request.target() == "*")) {
      url = HttpUrl{request.host().value_or(""), std::string(request.target())};
    }
    if (!url || request.method() == "CONNECT") {
      co_return co_await fail(session_.gate.refuse_stream(target, "it asks for a tunnel or a URL within a tunnel"));
    }
    const std::string_view host = request.host().value_or(url->authority);
    for (const std::string_view claimed : std::array{host, url->authority}) {
      const std::optional<Endpoint> named = Endpoint::parse(claimed, target.port);
      if (!claimed.empty() && (!named || session_.gate.route_to(*named).target != target)) {
        co_return co_await fail(session_.gate.refuse_other_host(target, claimed));
      }
    }
    // GCC 12 frees a temporary twice if a conditional makes it within a co_await.
    const std::string sent_host = host.empty() ? target.str() : std::string(host);
    co_return co_await forward(request, *tunnel_, url->path, sent_host);
  }

  Task<bool> forward(HttpRequest& request, Route route, std::string path, std::string host) {
    const Endpoint target = route.target;
    if (tunnel_ != nullptr || session_.gate.inspects(route)) {
      // Java and curl offer this unasked, and carry on when it is not taken up.
      if (request.upgrade().find("h2") != std::string::npos) request.set_field("Upgrade", "");
      // The server gets the name that was judged, however the client spelled it.
      const std::string with_port = target.str();
      host = split_port(host).port ? with_port : with_port.substr(0, with_port.rfind(':'));
    }
    std::optional<Failure> failure = session_.gate.screen_request(target, is_secure_, request, path);
    const bool changes_scheme = has_forwarded_ && is_secure_ != (session_.server.tls != nullptr);
    const bool is_connected =
        connected_ == target && !changes_scheme && is_idle_and_open(session_.server) && !session_.is_revoked();
    const bool reused = is_connected && has_forwarded_;
    if (!failure && !is_connected) failure = co_await reach(session_, route);
    session_.deadline = Clock::time_point::max();
    if (!failure && is_secure_ && !session_.server.tls) failure = co_await secure_server(session_, target);
    if (failure) co_return co_await fail(*failure);
    connected_ = target;
    has_forwarded_ = true;

    std::string head = head_with_credentials(request, target, path, host);
    upload_->running = true;
    if (request.is_finished()) {
      co_await run_upload(session_, upload_, std::move(head));
    } else {
      session_.spawn(run_upload(session_, upload_, std::move(head)));
    }
    co_return co_await return_response(request, reused);
  }

  std::string head_with_credentials(HttpRequest& request, const Endpoint& target, std::string_view path,
                                    std::string_view host) {
    scrubber_ = session_.secrets != nullptr ? session_.secrets->scrubber_for(target) : Scrubber();
    if (!scrubber_.empty()) ask_for_plain_answer(request);
    // A server that was not dialled is a command's own, and a development certificate's key is often within its reach.
    if (session_.secrets == nullptr || !session_.server.tls || !session_.dialled)
      return request.forwarded_head(path, host);
    size_t left = kMaxSwapsPerRequest;
    return request.forwarded_head(path, host, [&](std::string& value) { session_.secrets->swap(target, value, left); });
  }

  bool may_switch(const HttpRequest& request, const HttpResponse& response) const {
    const bool is_restricted = session_.gate.http().restricting(connected_.value()) != nullptr;
    return request.wants_upgrade() && upload_->complete && (!is_restricted || response.upgrade() == "websocket");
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
      if (progress != HttpProgress::kDone || (switches && !may_switch(request, *response))) {
        co_return co_await end_with(http_reply("502 Bad Gateway", "policyc: the server sent no valid HTTP response\n"));
      }
      keep_alive = request.keeps_alive() && !response->ends_with_connection();
      std::string head = response->forwarded_head(keep_alive);
      scrubber_.scrub(head);
      if (!scrubber_.empty()) response->scrub_body(scrubber_);
      const bool sent = co_await forward_message(session_.server, session_.client, *response, std::move(head));
      if (!sent) throw Error("the client has gone");
      if (switches) {
        co_await relay(session_, scrubber_);
        co_return false;
      }
    } while (response->status() < kFirstFinalStatus);
    if (!keep_alive || !upload_->complete) co_return co_await end_with("");
    if (!response->keeps_alive()) session_.server.close();
    co_return true;
  }

  Session& session_;
  const Route* tunnel_;
  bool is_secure_;  ///< The current request goes to its server over TLS.
  bool has_forwarded_ = false;
  Scrubber scrubber_;
  std::shared_ptr<Upload> upload_;
  std::optional<Endpoint> connected_;
};

}  // namespace

Task<> serve_http(Session& session, const Route* inside) {
  HttpConversation conversation(session, inside);
  for (;;) {
    const bool more = co_await conversation.serve_request();
    if (!more) break;
    session.sending = true;
    session.deadline = Clock::now() + kKeepAliveTime;
  }
}

}  // namespace policyc::proxy
