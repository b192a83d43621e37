// The start of a tunnel, in which the proxy looks for the server's name. OpenSSL plays the server, in memory.
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "runtime/proxy/opening.h"
#include "tests/fuzz/fuzz.h"

namespace policyc::fuzz {
namespace {

/// Notes the name as OpenSSL has collected it, and ends the handshake.
int note_server_name(SSL* connection, int* /*alert*/, void* seen) {
  constexpr size_t kLengthsAndType = 5;
  const unsigned char* extension = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(connection, TLSEXT_TYPE_server_name, &extension, &size) == 1 &&
      size > kLengthsAndType) {
    const size_t length = extension[3] << 8 | extension[4];
    if (length == size - kLengthsAndType) {
      static_cast<std::optional<std::string>*>(seen)->emplace(extension + kLengthsAndType, extension + size);
    }
  }
  return SSL_CLIENT_HELLO_ERROR;
}

std::optional<std::string> name_seen_by_server(std::string_view bytes) {
  static SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  std::optional<std::string> seen;
  SSL_CTX_set_client_hello_cb(context, note_server_name, &seen);
  const std::unique_ptr<SSL, decltype(&SSL_free)> connection(SSL_new(context), SSL_free);
  SSL_set_bio(connection.get(), BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())), BIO_new(BIO_s_null()));
  SSL_accept(connection.get());
  ERR_clear_error();
  return seen;
}

}  // namespace

void fuzz_tls(std::string_view input) {
  using enum Opening::State;
  const Opening whole = read_opening(input);
  for (const size_t size : {size_t{1}, size_t{5}, input.size() / 2, input.size() - 1}) {
    const Opening early = read_opening(input.substr(0, size));
    if (early.state != kComplete) continue;
    require(whole.state == kComplete && whole.hosts == early.hosts, "what follows a complete opening changes nothing");
  }
  if (input.empty() || whole.state == kMalformed) return;
  if (const std::optional<std::string> name = name_seen_by_server(input)) {
    require(whole.state != kUndecided, "a hello is not passed on unread");
    require(whole.state == kIncomplete || std::ranges::count(whole.hosts, *name) > 0,
            "the proxy sees the name that the server sees");
  }
}

}  // namespace policyc::fuzz
