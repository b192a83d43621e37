#include "tests/support/tls_server.h"

#include "base/error.h"
#include "base/text.h"
#include "tests/support/world.h"

namespace policyc::test {

TlsServer::TlsServer(uint16_t port, const std::string& git_root) {
  enter_private_network();
  Launch launch{{"python3", source_path("tests/support/tls_server.py"), cat(port), git_root}, files_.path()};
  launch.environment["PATH"] = kTestPath;
  process_.emplace(launch);
  if (!process_->wait_for_output("ready")) throw Error(cat("the TLS server did not start: ", process_->finish().err));
  port_ = static_cast<uint16_t>(std::stoi(files_.read("port")));
  plain_port_ = static_cast<uint16_t>(std::stoi(files_.read("plain_port")));
}

std::string TlsServer::at(std::string_view host) const { return cat(host, ':', port_); }

std::string TlsServer::url(std::string_view host, std::string_view path) const {
  return cat("https://", at(host), path);
}

}  // namespace policyc::test
