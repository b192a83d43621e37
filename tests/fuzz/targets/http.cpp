// A choice of request, response or response to HEAD, the size of the pieces in which it arrives, and the message.
#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "runtime/proxy/gate.h"
#include "runtime/proxy/http_message.h"
#include "runtime/proxy/secrets.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

constexpr std::string_view kWatchedSecret = "s3cr3t/t0ken";

/// A message as the proxy passes it on.
struct Relayed {
  HttpProgress progress = HttpProgress::kNeedsMore;
  std::string head;  ///< Empty unless all of it came.
  std::string body;
  std::string rest;  ///< What follows a finished message.
};

template <typename MakeHead>
Relayed relay(HttpMessage& message, std::string_view bytes, size_t piece_size, const MakeHead& make_head) {
  Relayed relayed;
  std::string inbox;
  while (!bytes.empty() && relayed.progress == HttpProgress::kNeedsMore) {
    inbox += bytes.substr(0, piece_size);
    bytes.remove_prefix(std::min(piece_size, bytes.size()));
    if (relayed.head.empty()) {
      relayed.progress = message.read_head(inbox);
      if (relayed.progress != HttpProgress::kDone) continue;
      relayed.head = make_head();
    }
    relayed.progress = message.read_body(inbox, relayed.body);
  }
  if (relayed.progress == HttpProgress::kDone) relayed.rest = cat(inbox, bytes);
  return relayed;
}

/// Only CRLF ends a line, so a lenient receiver sees the same fields.
void check_head_lines(std::string_view head) {
  require(head.find("\r\n\r\n") == head.size() - 4, "a head has one end");
  for (std::string_view line : split(head, '\n')) {
    require(line.find('\r') == line.size() - 1 && line.find('\0') == std::string_view::npos, "a line has one end");
    require(line[0] != ' ' && line[0] != '\t', "no line is folded");
  }
}

/// `pass` relays some bytes in pieces of a given size.
template <typename Pass>
void check_relay(std::string_view bytes, size_t piece_size, const Pass& pass) {
  const Relayed whole = pass(bytes, bytes.size());
  // Many small pieces of a long message would only measure this loop.
  const Relayed pieces = pass(bytes, piece_size + bytes.size() / 256);
  const bool is_done = whole.progress == HttpProgress::kDone;
  require(pieces.head == whole.head, "a head in pieces is the same head");
  require(is_done == (pieces.progress == HttpProgress::kDone) && pieces.rest == whole.rest,
          "a message in pieces ends at the same place");
  if (whole.head.empty() || whole.head.size() > kMaxHttpHeadSize) return;

  check_head_lines(whole.head);
  const Relayed again = pass(whole.head + whole.body, std::string::npos);
  require(again.head == whole.head, "a rewritten head parses back to the same head");
  if (!is_done) return;
  require(again.progress == HttpProgress::kDone && again.rest.empty(),
          "the receiver frames a message as the proxy did");
  require(again.body == whole.body, "a rewritten body parses back to the same body");
  require(pass(pieces.head + pieces.body, std::string::npos).body == whole.body, "a body in pieces is the same body");
}

void check_request_path(std::string_view target) {
  if (const std::optional<std::string> problem = request_pattern_problem(target)) require_printable(*problem);
  const std::optional<RequestPath> path = RequestPath::parse(target);
  if (!path) return;
  const std::optional<RequestPath> again = RequestPath::parse(path->target());
  require(again && again->target() == path->target(), "a path's normal form is a fixed point");
  require(
      clean_path(path->path()) + (path->path().size() > 1 && path->path().ends_with('/') ? "/" : "") == path->path(),
      "a normal path has no steps");
  require(path->matches("/**"), "/** matches every path");
}

void check_request_rules(std::string_view bytes) {
  const std::unique_ptr<HttpRequest> request = HttpRequest::make();
  std::string inbox(bytes);
  if (request->read_head(inbox) != HttpProgress::kDone) return;
  const std::optional<HttpUrl> url = split_http_url(request->target());
  std::string path = url ? url->path : std::string(request->target());
  check_request_path(path);

  Gate gate(sample_policy().network, [](const Denial& denial) { require_printable(describe(denial)); });
  const Endpoint target = Endpoint::parse("api.example.com:443").value();
  if (const std::optional<Failure> failure = gate.screen_request(target, true, *request, path)) {
    require_printable(failure->message);
  } else {
    require(request->method() == "GET" || request->method() == "HEAD", "only a listed method passes");
    require(request->is_finished(), "a request that only reads has no body");
    require(path.starts_with("/repos/acme") || path.starts_with("/v"), "only a listed path passes");
  }

  const Opening opening = read_opening(bytes);
  if (opening.state == Opening::State::kComplete && opening.is_http && request->host()) {
    require(std::ranges::count(opening.hosts, *request->host()) > 0,
            "a tunnel's check sees the Host that a server sees");
  }
}

void check_request(std::string_view bytes, size_t piece_size) {
  check_relay(bytes, piece_size, [](std::string_view sent, size_t size) {
    const std::unique_ptr<HttpRequest> request = HttpRequest::make();
    return relay(*request, sent, size, [&] { return request->forwarded_head(request->target(), "example.com"); });
  });
  check_request_rules(bytes);
}

void check_response(std::string_view method, std::string_view bytes, size_t piece_size) {
  const std::unique_ptr<HttpRequest> request = HttpRequest::make();
  std::string asked = cat(method, " / HTTP/1.1\r\n\r\n");
  request->read_head(asked);
  check_relay(bytes, piece_size, [&](std::string_view sent, size_t size) {
    const std::unique_ptr<HttpResponse> response = HttpResponse::make(*request);
    return relay(*response, sent, size, [&] { return response->forwarded_head(response->keeps_alive()); });
  });
}

void check_scrubbing(std::string_view bytes, size_t piece_size) {
  static const Scrubber watching = [] {
    Scrubber scrubber;
    scrubber.watch(kWatchedSecret);
    return scrubber;
  }();
  std::string whole(bytes);
  watching.scrub(whole);
  require(whole.size() == bytes.size() && whole.find(kWatchedSecret) == std::string::npos, "a secret is overwritten");
  Scrubber scrubber = watching;
  std::string pieces;
  for (size_t at = 0; at < bytes.size(); at += piece_size) pieces += scrubber.feed(bytes.substr(at, piece_size));
  require(pieces + scrubber.finish() == whole, "scrubbing in pieces hides the same bytes");
}

}  // namespace

void fuzz_http(std::string_view input) {
  const size_t kind = take_choice(input, 4);
  const size_t piece_size = 1 + take_choice(input, 64);
  if (kind == 0) return check_request(input, piece_size);
  if (kind == 3) return check_scrubbing(input, piece_size);
  check_response(kind == 1 ? "GET" : "HEAD", input, piece_size);
}

}  // namespace policyc::fuzz
