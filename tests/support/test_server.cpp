#include "tests/support/test_server.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/container.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

sockaddr ipv4_socket_address(const std::string& address, uint16_t port) {
  sockaddr_in narrow{AF_INET, htons(port)};
  inet_pton(AF_INET, address.c_str(), &narrow.sin_addr);
  sockaddr general{};
  std::memcpy(&general, &narrow, sizeof narrow);
  return general;
}

void serve_folder(const std::string& folder, Wire& wire) {
  for (std::string head; (head = wire.read_through("\r\n\r\n")).starts_with("GET /");) {
    const auto file = read_file(folder + head.substr(4, head.find_first_of(" ?", 4) - 4), SIZE_MAX / 2);
    const std::string body = file ? *file : "";
    wire.send(
        cat("HTTP/1.1 ", file ? "200 OK" : "404 Not Found", "\r\nContent-Length: ", body.size(), "\r\n\r\n", body));
  }
}

}  // namespace

Wire::Wire(UniqueFd socket) : socket_(std::move(socket)) {
  const timeval patience{20, 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

Wire::Wire(uint16_t port) : Wire(UniqueFd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))) {
  const sockaddr address = ipv4_socket_address("127.0.0.1", port);
  must(connect(socket_.get(), &address, sizeof address), "connect to a test server");
}

void Wire::send(std::string_view bytes) const { ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

void Wire::finish() const { shutdown(socket_.get(), SHUT_WR); }

bool Wire::receive() {
  char buffer[65536];
  const ssize_t size = recv(socket_.get(), buffer, sizeof buffer, 0);
  if (size > 0) inbox_.append(buffer, static_cast<size_t>(size));
  return size > 0;
}

std::string Wire::read(size_t count) {
  while (inbox_.size() < count && receive()) {
  }
  std::string bytes = inbox_.substr(0, count);
  inbox_.erase(0, count);
  return bytes;
}

std::string Wire::read_through(std::string_view end) {
  while (inbox_.find(end) == std::string::npos) {
    if (!receive()) return std::exchange(inbox_, {});
  }
  return read(inbox_.find(end) + end.size());
}

UniqueFd bound_socket(int type, const std::string& address, uint16_t port) {
  enter_private_network();
  UniqueFd bound(socket(AF_INET, type | SOCK_CLOEXEC, 0));
  const sockaddr local = ipv4_socket_address(address, port);
  must(bind(bound.get(), &local, sizeof local), "bind a test socket");
  if (type == SOCK_STREAM) must(listen(bound.get(), SOMAXCONN), "listen on a test socket");
  return bound;
}

uint16_t port_of(const UniqueFd& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  must(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "find a test socket's port");
  return ntohs(address.sin_port);
}

TestServer::TestServer(Handler handler) : listener_(bound_socket(SOCK_STREAM, "0.0.0.0")) {
  acceptor_ = std::thread([this, handler = std::move(handler)] {
    while (UniqueFd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      const std::scoped_lock lock(mutex_);
      workers_.emplace_back([handler](Wire wire) { handler(wire); }, Wire(std::move(client)));
    }
  });
}

TestServer::TestServer(const std::string& folder) : TestServer([folder](Wire& wire) { serve_folder(folder, wire); }) {}

TestServer::~TestServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (std::thread& worker : workers_) worker.join();
}

std::string TestServer::at(std::string_view host) const { return cat(host, ':', port()); }

size_t TestServer::connections() const {
  const std::scoped_lock lock(mutex_);
  return workers_.size();
}

TestHosts::TestHosts() {
  enter_private_network();
  const std::string names = cat("127.0.0.1 localhost loop.test\n", kOwnAddress, " own.test\n", kAllowedAddress,
                                " allowed.test alias.allowed.test\n192.0.2.20 other.test\n");
  const std::string name_server = "nameserver 127.0.0.1\nsearch search.test\n";
  if (in_test_container()) {
    write_container_etc("hosts", names);
    write_container_etc("resolv.conf", name_server);
    return;
  }

  // The whole subnet of an address on loopback is delivered locally, though only that address is the machine's own.
  const UniqueFd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq alias{{"lo:1"}, {}};
  alias.ifr_addr = ipv4_socket_address(kOwnAddress, 0);
  must(ioctl(control.get(), SIOCSIFADDR, &alias), "add a test subnet");

  const std::string hosts = files_.write("hosts", names);
  const std::string resolver = files_.write("resolv.conf", name_server);
  must(unshare(CLONE_NEWNS), "make a mount namespace for the test");
  must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the test's mounts private");
  must(mount(hosts.c_str(), "/etc/hosts", nullptr, MS_BIND, nullptr), "mount the test's hosts file");
  must(mount(resolver.c_str(), "/etc/resolv.conf", nullptr, MS_BIND, nullptr), "mount the test's resolv.conf");
}

TestHosts::~TestHosts() {
  umount2("/etc/resolv.conf", MNT_DETACH);
  umount2("/etc/hosts", MNT_DETACH);
}

}  // namespace policyc::test
