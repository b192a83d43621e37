// The messages of SOCKS5 (RFC 1928), with no I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace policyc {

inline constexpr char kSocksVersion = 5;
inline constexpr uint8_t kSocksConnect = 1;

enum class SocksReply : uint8_t {
  kSucceeded = 0,
  kFailure = 1,
  kNotAllowed = 2,
  kNetworkUnreachable = 3,
  kHostUnreachable = 4,
  kRefused = 5,
  kUnknownCommand = 7,
};

struct SocksGreeting {
  size_t size = 0;
  bool acceptable = false;  ///< The client can do without authentication.
};

struct SocksRequest {
  size_t size = 0;
  uint8_t command = 0;  ///< 0 if the request is malformed.
  std::string host;     ///< An address in its standard spelling, or a name as the client gave it.
  uint16_t port = 0;
};

/// Each reads the message at the start of `bytes`; nothing until all of it is there.
std::optional<SocksGreeting> parse_socks_greeting(std::string_view bytes);
std::optional<SocksRequest> parse_socks_request(std::string_view bytes);

std::string socks_greeting_reply(bool acceptable);
/// Always 10 bytes.
std::string socks_reply(SocksReply reply);

}  // namespace policyc
