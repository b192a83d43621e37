// The HTTP responses that the proxy itself gives.
#pragma once

#include <string>
#include <string_view>

#include "base/text.h"
#include "runtime/proxy/gate.h"

namespace policyc {

/// A response that ends the connection. `status` is such as "400 Bad Request".
inline std::string http_reply(std::string_view status, std::string_view text) {
  return cat("HTTP/1.1 ", status, "\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: ", text.size(),
             "\r\nConnection: close\r\n\r\n", text);
}

inline std::string http_reply(const Failure& failure) {
  return http_reply(failure.kind == SocksReply::kNotAllowed ? "403 Forbidden" : "502 Bad Gateway", failure.message);
}

/// What a client that opened a tunnel so can understand.
inline std::string refusal_of(const Opening& opening, const Failure& failure) {
  constexpr std::string_view kTlsAccessDenied("\x15\x03\x03\x00\x02\x02\x31", 7);
  return opening.is_tls ? std::string(kTlsAccessDenied) : http_reply(failure);
}

}  // namespace policyc
