// Servers and host names for network tests. All of it lives in the test's own network and mount namespaces.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/unique_fd.h"
#include "tests/support/scratch.h"

namespace policyc::test {

/// A blocking connection that gives up on a peer that stays silent for 20 seconds.
class Wire {
 public:
  explicit Wire(UniqueFd socket);
  /// Connects to a port of 127.0.0.1.
  explicit Wire(uint16_t port);

  void send(std::string_view bytes) const;
  void finish() const;
  /// These return less if the stream ends first.
  std::string read(size_t count);
  std::string read_through(std::string_view end);
  std::string read_rest() { return read(SIZE_MAX); }

 private:
  bool receive();

  UniqueFd socket_;
  std::string inbox_;
};

/// A socket of `type` that is bound to an IPv4 address, and listens if it is a stream. Port 0 picks a free one.
UniqueFd bound_socket(int type, const std::string& address, uint16_t port = 0);
uint16_t port_of(const UniqueFd& socket);

/// Serves each connection on a thread of its own, on every IPv4 address of the private network.
class TestServer {
 public:
  using Handler = std::function<void(Wire&)>;

  explicit TestServer(Handler handler);
  /// An HTTP server for the files in `folder`.
  explicit TestServer(const std::string& folder);
  ~TestServer();
  TestServer(const TestServer&) = delete;
  TestServer& operator=(const TestServer&) = delete;

  uint16_t port() const { return port_of(listener_); }
  /// "host:port" for this server.
  std::string at(std::string_view host) const;
  size_t connections() const;

 private:
  UniqueFd listener_;
  mutable std::mutex mutex_;
  std::vector<std::thread> workers_;
  std::thread acceptor_;
};

/// While it lives, allowed.test, alias.allowed.test and other.test are hosts elsewhere on the private network, own.test
/// is this machine, loop.test is loopback, and the name server is 127.0.0.1.
class TestHosts {
 public:
  static constexpr const char* kAllowedAddress = "192.0.2.10";
  static constexpr const char* kOwnAddress = "192.0.2.1";

  TestHosts();
  ~TestHosts();
  TestHosts(const TestHosts&) = delete;
  TestHosts& operator=(const TestHosts&) = delete;

 private:
  Scratch files_;
};

}  // namespace policyc::test
