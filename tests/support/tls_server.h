// An HTTPS server with a certificate authority of its own, on the test's private network. tls_server.py lists what it
// serves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace policyc::test {

/// Its certificate is for allowed.test, *.allowed.test, other.test, localhost, github.com, *.github.com,
/// *.githubusercontent.com, 192.0.2.10 and 127.0.0.1. It listens on every IPv4 address; `TestHosts` gives the names.
class TlsServer {
 public:
  /// Port 0 picks a free one. Repositories in `git_root` are served by `git http-backend`, pushes included.
  explicit TlsServer(uint16_t port = 0, const std::string& git_root = {});

  uint16_t port() const { return port_; }
  /// Where it serves the same without TLS.
  uint16_t plain_port() const { return plain_port_; }
  /// "host:port" for this server.
  std::string at(std::string_view host) const;
  /// "https://host:port" and `path`.
  std::string url(std::string_view host, std::string_view path = "/") const;
  /// The authority's certificate, which any user can read. Give it to policyc as SSL_CERT_FILE.
  std::string ca_file() const { return files_.path("ca.pem"); }
  /// The head of each request so far.
  std::string requests() const { return files_.read("requests"); }

 private:
  Scratch files_;
  std::optional<Process> process_;
  uint16_t port_ = 0;
  uint16_t plain_port_ = 0;
};

}  // namespace policyc::test
