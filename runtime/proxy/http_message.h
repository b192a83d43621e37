// One HTTP/1 message on its way through the proxy, parsed by Beast and written out afresh, so that the receiver can
// only frame it as the proxy did. There is no I/O here.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

class Scrubber;

inline constexpr size_t kMaxHttpHeadSize = 65000;

enum class HttpProgress : uint8_t { kNeedsMore, kDone, kMalformed, kTooLarge };

using FieldEditor = std::function<void(std::string& value)>;

class HttpMessage {
 public:
  /// Takes what it can from the front of `inbox`.
  virtual HttpProgress read_head(std::string& inbox) = 0;
  /// As `read_head`, and adds to `out` what is to be passed on. Trailers and chunk extensions are dropped.
  virtual HttpProgress read_body(std::string& inbox, std::string& out) = 0;
  /// Has `read_body` hide secrets. `scrubber` must last as long as it is called.
  virtual void scrub_body(Scrubber& scrubber) = 0;
  /// For a body that the end of the connection has ended: what was still held back.
  virtual std::string rest_of_body() = 0;

  // The rest need a finished head.
  virtual bool is_finished() const = 0;
  /// Whether only the end of the connection ends the body.
  virtual bool ends_with_connection() const = 0;
  virtual bool keeps_alive() const = 0;
  virtual bool wants_upgrade() const = 0;
  /// The protocols of all its Upgrade fields, in lower case.
  virtual std::string upgrade() const = 0;
  virtual std::vector<std::string_view> field_names() const = 0;

  /// Replaces each field of this name. An empty value only removes them. Connection cannot take it out again.
  virtual void set_field(std::string_view name, std::string_view value) = 0;

  virtual ~HttpMessage() = default;
};

class HttpRequest : public HttpMessage {
 public:
  static std::unique_ptr<HttpRequest> make();

  virtual std::string_view method() const = 0;
  virtual std::string_view target() const = 0;
  virtual std::optional<std::string_view> host() const = 0;
  /// The head for the origin server, without the fields that were meant for the proxy. `edit` may change the value of
  /// each that could be meant for a credential.
  virtual std::string forwarded_head(std::string_view path, std::string_view host,
                                     const FieldEditor& edit = {}) const = 0;
};

class HttpResponse : public HttpMessage {
 public:
  static std::unique_ptr<HttpResponse> make(const HttpRequest& request);

  virtual unsigned status() const = 0;
  virtual std::string forwarded_head(bool keep_alive) const = 0;
};

/// In lower case, with a hyphen for each sign. CGI and its heirs cannot tell `X_A` or `X.A` from `X-A`.
std::string normal_field_name(std::string_view written);

struct HttpUrl {
  std::string_view authority;
  std::string path;  ///< With the query.
};

/// Nothing unless `url` starts with `scheme`.
std::optional<HttpUrl> split_http_url(std::string_view url, std::string_view scheme = "http://");

}  // namespace policyc
