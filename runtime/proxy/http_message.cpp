#include "runtime/proxy/http_message.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <set>
#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>

#include "base/text.h"
#include "runtime/proxy/secrets.h"

namespace policyc {
namespace {

namespace http = boost::beast::http;

constexpr http::field kHopByHopFields[] = {
    http::field::connection,
    http::field::keep_alive,
    http::field::proxy_connection,
    http::field::proxy_authorization,
    http::field::proxy_authenticate,
    http::field::te,
    http::field::trailer,
    http::field::upgrade,
};

/// Every other standard field has a meaning of its own, so a server may store it, convert it or quote a part of it.
constexpr http::field kCredentialFields[] = {http::field::unknown, http::field::authorization, http::field::cookie,
                                             http::field::sec_websocket_protocol};
/// The same goes for fields with one of these in their name.
constexpr std::string_view kDescriptiveFieldWords[] = {"-meta-",     "tagging", "request-id",  "correlation",
                                                       "trace",      "baggage", "idempotency", "forwarded",
                                                       "user-agent", "version"};

std::string_view std_view(boost::beast::string_view text) { return {text.data(), text.size()}; }

bool may_carry_credential(std::string_view written) {
  const std::string name = normal_field_name(written);
  const auto is_in_name = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  return std::ranges::count(kCredentialFields, http::string_to_field(name)) > 0 &&
         std::ranges::none_of(kDescriptiveFieldWords, is_in_name);
}

/// A body that holds only what has arrived since it was last emptied, however long the message says it is.
struct PassingBody {
  using value_type = std::string;

  struct reader {
    template <bool kIsRequest, typename Fields>
    reader(http::header<kIsRequest, Fields>& /*head*/, std::string& body) : piece(body) {}

    static void init(const boost::optional<uint64_t>& /*length*/, boost::beast::error_code& error) { error = {}; }
    static void finish(boost::beast::error_code& error) { error = {}; }

    template <typename Buffers>
    size_t put(const Buffers& buffers, boost::beast::error_code& error) {
      const size_t held = piece.size();
      piece.resize(held + boost::asio::buffer_size(buffers));
      error = {};
      return boost::asio::buffer_copy(boost::asio::buffer(piece) + held, buffers);
    }

    std::string& piece;
  };
};

template <bool kIsRequest, typename Interface>
class BeastMessage : public Interface {
 public:
  BeastMessage() {
    parser_.header_limit(kMaxHttpHeadSize);
    parser_.body_limit(std::numeric_limits<uint64_t>::max());
  }

  HttpProgress read_head(std::string& inbox) override {
    const size_t before = inbox.size();
    const HttpProgress progress = feed(inbox, [this] { return parser_.is_header_done(); });
    head_size_ += before - inbox.size();
    if (head_size_ > kMaxHttpHeadSize) return HttpProgress::kTooLarge;
    return progress == HttpProgress::kDone && is_ambiguous() ? HttpProgress::kMalformed : progress;
  }

  HttpProgress read_body(std::string& inbox, std::string& out) override {
    if (parser_.is_done()) return HttpProgress::kDone;
    const HttpProgress progress = feed(inbox, [this] { return parser_.is_done(); });
    std::string& piece = parser_.get().body();
    if (scrubber_ != nullptr) piece = scrubber_->feed(piece);
    if (progress == HttpProgress::kDone) piece += rest_of_body();
    if (!parser_.chunked()) {
      out += piece;
    } else if (!piece.empty()) {
      char digits[16];
      out.append(digits, std::to_chars(digits, std::end(digits), piece.size(), 16).ptr);
      out.append("\r\n").append(piece).append("\r\n");
    }
    piece.clear();
    if (parser_.chunked() && progress == HttpProgress::kDone) out += "0\r\n\r\n";
    return progress;
  }

  void scrub_body(Scrubber& scrubber) override { scrubber_ = &scrubber; }
  std::string rest_of_body() override { return scrubber_ != nullptr ? scrubber_->finish() : std::string(); }

  bool is_finished() const override { return parser_.is_done(); }
  bool ends_with_connection() const override { return parser_.need_eof(); }
  bool keeps_alive() const override { return parser_.get().keep_alive() && !parser_.need_eof(); }
  bool wants_upgrade() const override {
    const auto& head = parser_.get();
    return parser_.upgrade() && http::token_list(head[http::field::connection]).exists("upgrade") &&
           head.count(http::field::upgrade) > 0;
  }

  std::string upgrade() const override {
    std::vector<std::string> protocols;
    for (const auto& field : parser_.get()) {
      if (field.name() == http::field::upgrade) protocols.push_back(ascii_lower(std_view(field.value())));
    }
    return join(protocols, ", ");
  }

  std::vector<std::string_view> field_names() const override {
    std::vector<std::string_view> names;
    for (const auto& field : parser_.get()) names.push_back(std_view(field.name_string()));
    return names;
  }

  void set_field(std::string_view name, std::string_view value) override {
    const boost::beast::string_view field(name.data(), name.size());
    parser_.get().erase(field);
    if (value.empty()) return;
    parser_.get().insert(field, boost::beast::string_view(value.data(), value.size()));
    own_fields_.emplace_back(name);
  }

 protected:
  std::string_view version() const { return parser_.get().version() == 10 ? "HTTP/1.0" : "HTTP/1.1"; }

  /// Everything after the first line, Host aside.
  std::string forwarded_fields(bool keep_alive, const FieldEditor& edit = {}) const {
    const http::token_list tokens(parser_.get()[http::field::connection]);
    const std::set<boost::beast::string_view, boost::beast::iless> listed(tokens.begin(), tokens.end());
    const bool upgrades = wants_upgrade();
    std::string text;
    for (const auto& field : parser_.get()) {
      const http::field name = field.name();
      if (name == http::field::host || (name == http::field::content_length && parser_.content_length())) continue;
      const bool frames = name == http::field::transfer_encoding || name == http::field::content_length;
      const std::string_view written = std_view(field.name_string());
      const bool is_hop = std::ranges::count(kHopByHopFields, name) > 0 ||
                          (listed.contains(field.name_string()) && std::ranges::count(own_fields_, written) == 0);
      if (frames || !is_hop || (name == http::field::upgrade && upgrades)) {
        std::string value(std_view(field.value()));
        if (edit && may_carry_credential(written)) edit(value);
        text += cat(written, ": ", value, "\r\n");
      }
    }
    if (const auto length = parser_.content_length()) text += cat("Content-Length: ", *length, "\r\n");
    const std::string_view lifetime = keep_alive ? "keep-alive" : "close";
    return cat(text, "Connection: ", upgrades ? "Upgrade" : lifetime, "\r\n\r\n");
  }

  http::parser<kIsRequest, PassingBody> parser_;

 private:
  template <typename IsDone>
  HttpProgress feed(std::string& inbox, IsDone is_done) {
    boost::beast::error_code error;
    size_t used = 0;
    while (!error && !is_done() && used < inbox.size()) used += parser_.put(boost::asio::buffer(inbox) + used, error);
    inbox.erase(0, used);
    if (error == http::error::header_limit) return HttpProgress::kTooLarge;
    if (error && error != http::error::need_more) return HttpProgress::kMalformed;
    if (is_done()) return HttpProgress::kDone;
    return inbox.size() > kMaxHttpHeadSize ? HttpProgress::kTooLarge : HttpProgress::kNeedsMore;
  }

  bool is_ambiguous() const {
    const auto& head = parser_.get();
    if (head.count(http::field::host) > 1) return true;
    const size_t codings = head.count(http::field::transfer_encoding);
    if (codings == 0) return false;
    if (codings > 1 || head.count(http::field::content_length) > 0) return true;
    return kIsRequest &&
           (head.version() == 10 || !boost::beast::iequals(head[http::field::transfer_encoding], "chunked"));
  }

  size_t head_size_ = 0;
  std::vector<std::string> own_fields_;
  Scrubber* scrubber_ = nullptr;
};

class BeastRequest final : public BeastMessage<true, HttpRequest> {
 public:
  std::string_view method() const override { return std_view(parser_.get().method_string()); }
  std::string_view target() const override { return std_view(parser_.get().target()); }

  std::optional<std::string_view> host() const override {
    if (parser_.get().count(http::field::host) == 0) return std::nullopt;
    return std_view(parser_.get()[http::field::host]);
  }

  std::string forwarded_head(std::string_view path, std::string_view host, const FieldEditor& edit) const override {
    return cat(method(), ' ', path, ' ', version(), "\r\nHost: ", host, "\r\n", forwarded_fields(keeps_alive(), edit));
  }
};

class BeastResponse final : public BeastMessage<false, HttpResponse> {
 public:
  explicit BeastResponse(bool has_no_body) { parser_.skip(has_no_body); }

  HttpProgress read_head(std::string& inbox) override {
    const HttpProgress progress = BeastMessage::read_head(inbox);
    // Beast takes any three digits, and "007" would be passed on as "7".
    return progress == HttpProgress::kDone && status() < 100 ? HttpProgress::kMalformed : progress;
  }

  unsigned status() const override { return parser_.get().result_int(); }

  std::string forwarded_head(bool keep_alive) const override {
    return cat(version(), ' ', status(), ' ', std_view(parser_.get().reason()), "\r\n", forwarded_fields(keep_alive));
  }
};

}  // namespace

std::unique_ptr<HttpRequest> HttpRequest::make() { return std::make_unique<BeastRequest>(); }

std::unique_ptr<HttpResponse> HttpResponse::make(const HttpRequest& request) {
  return std::make_unique<BeastResponse>(request.method() == "HEAD");
}

std::string normal_field_name(std::string_view written) {
  std::string name = ascii_lower(written);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return name;
}

std::optional<HttpUrl> split_http_url(std::string_view url, std::string_view scheme) {
  if (ascii_lower(url.substr(0, scheme.size())) != scheme) return std::nullopt;
  url.remove_prefix(scheme.size());
  const std::string_view authority = url.substr(0, url.find_first_of("/?"));
  const std::string_view path = url.substr(authority.size());
  return HttpUrl{authority, cat(path.starts_with('/') ? "" : "/", path)};
}

}  // namespace policyc
