// TLS for the connections whose requests the proxy has to read. There is no network I/O here, and OpenSSL is not
// touched until the first such connection.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "compiler/policy/host.h"

struct ssl_ctx_st;
struct ssl_st;

namespace policyc {

class Authority;
struct Policy;

/// One side of a TLS connection. Its owner carries `incoming` and `outgoing` from and to the socket.
class TlsStream {
 public:
  enum class Step : uint8_t { kDone, kNeedsMore, kFailed };

  explicit TlsStream(ssl_ctx_st* context);
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  Step handshake();
  /// Adds all that can be decrypted to `plain`. kDone once the peer has announced its end.
  Step read(std::string& plain);
  bool write(std::string_view plain);
  void announce_end();

  bool peer_has_ended() const;
  /// Why the last step failed.
  const std::string& problem() const { return problem_; }
  /// Whether it was the peer's certificate.
  bool is_untrusted() const;

  std::string incoming;
  std::string outgoing;

 private:
  friend class TlsContexts;
  Step step_after(int result);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  std::string problem_;
};

class TlsContexts {
 public:
  /// With no `authority` no client can be served, and with no `policy` no server is trusted.
  TlsContexts(Authority* authority, const Policy* policy) : authority_(authority), policy_(policy) {}

  /// Stands in for `host`, and speaks only HTTP/1. Throws.
  std::shared_ptr<TlsStream> toward_client(const Host& host);
  /// Its handshake succeeds only if the machine's trust store vouches for `host`. Throws.
  std::shared_ptr<TlsStream> toward_server(const Host& host);
  /// Where trust came from, and what was left out. For a message, after `toward_server`.
  const std::string& trust_account() const { return trust_account_; }

 private:
  Authority* authority_;
  const Policy* policy_;
  std::shared_ptr<ssl_ctx_st> for_clients_;
  std::shared_ptr<ssl_ctx_st> for_servers_;
  std::string trust_account_;
};

}  // namespace policyc
