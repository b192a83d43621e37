// Carries JSON-RPC messages behind Content-Length headers, in bounded memory whatever the peer sends.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "base/error.h"

namespace policyc::lsp {

using Json = nlohmann::json;

enum class RpcCode : int16_t {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kInternalError = -32603,
  kNotInitialized = -32002,
};

/// Refuses one message. The conversation goes on.
class RpcError : public Error {
 public:
  RpcError(RpcCode code, const std::string& message) : Error(message), code_(code) {}
  RpcCode code() const { return code_; }

 private:
  RpcCode code_;
};

/// There is no telling where the next message starts.
class FramingError : public Error {
 public:
  using Error::Error;
};

class Channel {
 public:
  /// The next message from standard input, or nothing at its end. Throws RpcError and FramingError.
  std::optional<Json> receive();
  /// Whether `receive` would have something to start on at once.
  bool has_input() const;

  static void send(Json message);
  static void send_error(const Json& id, RpcCode code, const std::string& message);

 private:
  bool read_more();
  std::optional<size_t> take_header();

  std::string pending_;
};

}  // namespace policyc::lsp
