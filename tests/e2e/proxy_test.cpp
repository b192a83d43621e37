// The proxy alone, byte by byte. network_test.cpp has real clients inside the sandbox.
#include "runtime/proxy/proxy.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <future>

#include "runtime/proxy/datagram.h"
#include "runtime/proxy/socks.h"
#include "tests/support/catch.h"
#include "tests/support/network_samples.h"
#include "tests/support/test_server.h"

namespace policyc::test {
namespace {

class ProxyRig {
 public:
  explicit ProxyRig(const std::vector<std::string>& allow) : policy_(network_policy(allow)) {
    ProxySockets sockets{bound_socket(SOCK_STREAM, "127.0.0.1"), bound_socket(SOCK_DGRAM, "0.0.0.0")};
    port_ = port_of(sockets.stream);
    socklen_t size = sizeof name_server_;
    getsockname(sockets.dns.get(), &name_server_, &size);
    proxy_.emplace(policy_, std::move(sockets), [this](const Denial& denial) {
      const std::scoped_lock lock(mutex_);
      denials_ += cat(denial.target, ": ", denial.rule, '\n');
    });
  }

  Wire send(std::string_view bytes) const {
    Wire wire(port_);
    wire.send(bytes);
    return wire;
  }

  Wire tunnel_to(const std::string& target) const {
    Wire wire = send(cat("CONNECT ", target, " HTTP/1.1\r\n\r\n"));
    REQUIRE_THAT(wire.read_through("\r\n\r\n"), has(" 200 "));
    return wire;
  }

  int socks_status(uint8_t command, const std::string& host, uint16_t port) const {
    return send(socks_opening(command, host, port)).read(12).at(3);
  }

  std::string look_up(std::string_view name) const {
    const UniqueFd client = bound_socket(SOCK_DGRAM, "127.0.0.1");
    const std::string query = dns_query(name);
    sendto(client.get(), query.data(), query.size(), 0, &name_server_, sizeof name_server_);
    std::string reply(512, '\0');
    reply.resize(static_cast<size_t>(recv(client.get(), reply.data(), reply.size(), 0)));
    return Address::from_bytes(reply.substr(reply.size() - 4)).str();
  }

  std::string denials() const {
    const std::scoped_lock lock(mutex_);
    return denials_;
  }

  void stop() { proxy_.reset(); }

 private:
  TestHosts hosts_;
  NetworkPolicy policy_;
  uint16_t port_ = 0;
  sockaddr name_server_{};
  mutable std::mutex mutex_;
  std::string denials_;
  std::optional<Proxy> proxy_;
};

void echo_at_end(Wire& wire) { wire.send(wire.read_rest()); }

void answer_with_head(Wire& wire) {
  for (std::string head; !(head = wire.read_through("\r\n\r\n")).empty();) {
    wire.send(cat("HTTP/1.1 200 OK\r\nContent-Length: ", head.size() + 1, "\r\n\r\n", head, '$'));
  }
}

std::string proxy_get(const std::string& target, const std::string& host) {
  return cat("GET http://", target, "/x HTTP/1.1\r\nHost: ", host, "\r\n\r\n");
}

TEST_CASE("each request on a kept-alive proxy connection is judged") {
  const TestServer server(answer_with_head);
  const ProxyRig rig({"allowed.test"});
  const std::string good = proxy_get(server.at("allowed.test"), server.at("allowed.test"));
  Wire wire = rig.send(good + good + proxy_get(server.at("other.test"), server.at("other.test")));
  CHECK_THAT(wire.read_through("$"), has("GET /x HTTP/1.1\r\nHost: allowed.test"));
  CHECK_THAT(wire.read_through("$"), has("200 OK"));
  CHECK_THAT(wire.read_rest(), has("403 Forbidden") && has(policy_line("network.allow", server.at("other.test"))));
  CHECK(server.connections() == 1);
  CHECK(rig.denials() == server.at("other.test") + ": not an allowed host\n");
}

TEST_CASE("the proxy refuses a wrong Host and an oversized or malformed request") {
  const TestServer server(answer_with_head);
  const ProxyRig rig({"allowed.test"});
  CHECK_THAT(rig.send(proxy_get(server.at("allowed.test"), "other.test")).read_rest(), has(" 403 "));
  CHECK_THAT(rig.send(proxy_get(server.at("allowed.test"), std::string(70000, 'x'))).read_rest(), has(" 431 "));
  CHECK_THAT(rig.send("GET / HTTP/1.1\r\nHost: allowed.test\r\n\r\n").read_rest(), has(" 400 "));
  CHECK_THAT(rig.send("CONNECT allowed.test HTTP/1.1\r\n\r\n").read_rest(), has(" 403 "));
  CHECK_THAT(rig.send("\1\2\3\r\n\r\n").read_rest(), has(" 400 "));
  CHECK(server.connections() == 0);
}

TEST_CASE("a request that could be framed in two ways never reaches the server") {
  const TestServer server(answer_with_head);
  const ProxyRig rig({"allowed.test"});
  const std::string start = cat("POST http://", server.at("allowed.test"), "/ HTTP/1.1\r\n");
  for (const char* fields :
       {"Content-Length: 1\r\nTransfer-Encoding: chunked", "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Content-Length: 1\r\nContent-Length: 2", "Content-Length: -1", "Content-Length: 99999999999999999999",
        "Content-Length : 1", "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: xchunked",
        "Host: allowed.test\r\nHost: other.test", "X: a\nContent-Length: 1", "X: a\rContent-Length: 1"}) {
    CAPTURE(fields);
    CHECK_THAT(rig.send(cat(start, fields, "\r\n\r\n0\r\n\r\n")).read_rest(), has(" 400 "));
  }
  std::string many = start;
  while (many.size() < 70000) many += "X: y\r\n";
  CHECK_THAT(rig.send(many).read_rest(), has(" 431 "));
  CHECK(server.connections() == 0);
  CHECK_THAT(rig.send(start + "Transfer-Encoding: chunked\r\n\r\nzz\r\n\r\n").read_rest(), !has(" 200 "));
}

TEST_CASE("clients that stall, in a request or in reading, hold up no other") {
  const std::string data(size_t{16} << 20, '\1');
  const TestServer flood([&](Wire& wire) { wire.send(data); });
  const ProxyRig rig({"allowed.test"});
  std::vector<Wire> stalled;
  for (const char* start : {"", "GET http://allo", "CONNECT allowed.test:1 HTTP/1.1\r\nX", "\5", "\5\2\1"}) {
    stalled.push_back(rig.send(start));
  }
  // More of them than there are pipes to splice through.
  for (int i = 0; i < 20; ++i) stalled.push_back(rig.tunnel_to(flood.at("allowed.test")));
  CHECK((rig.tunnel_to(flood.at("allowed.test")).read_rest() == data));
  CHECK((stalled.back().read_rest() == data));
}

TEST_CASE("bodies stream through the proxy in both directions at once") {
  const TestServer server([](Wire& wire) {
    wire.read_through("\r\n\r\n");
    wire.send("HTTP/1.1 100 Continue\r\n\r\n");
    const std::string first = wire.read_through("one\r\n");
    wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + first);
    wire.send(wire.read_through("0\r\n\r\n"));
  });
  const ProxyRig rig({"allowed.test"});
  Wire wire = rig.send(cat("POST http://", server.at("allowed.test"),
                           " HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"));
  CHECK_THAT(wire.read_through("\r\n\r\n"), has("100 Continue"));
  wire.send("3\r\none\r\n");
  CHECK_THAT(wire.read_through("one\r\n"), has("200 OK") && has("3\r\none"));
  wire.send("3\r\ntwo\r\n0\r\n\r\n");
  CHECK(wire.read_through("0\r\n\r\n") == "3\r\ntwo\r\n0\r\n\r\n");
}

TEST_CASE("an upgraded connection carries raw bytes") {
  const TestServer server([](Wire& wire) {
    if (wire.read_through("\r\n\r\n").find("Upgrade: websocket") == std::string::npos) return;
    wire.send("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello ");
    echo_at_end(wire);
  });
  const ProxyRig rig({"allowed.test"});
  Wire wire = rig.send(
      cat("GET http://", server.at("allowed.test"), "/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"));
  CHECK_THAT(wire.read_through("\r\n\r\n"), has("Upgrade: websocket"));
  wire.send("raw");
  wire.finish();
  CHECK(wire.read_rest() == "hello raw");
}

TEST_CASE("a tunnel lets the server speak first and carries a large half-closed stream") {
  const TestServer server([](Wire& wire) {
    wire.send("SSH-2.0-server\r\n");
    echo_at_end(wire);
  });
  const ProxyRig rig({"allowed.test"});
  Wire wire = rig.tunnel_to(server.at("allowed.test"));
  CHECK(wire.read_through("\n") == "SSH-2.0-server\r\n");
  const std::string data = "SSH-2.0-client\r\n" + std::string(size_t{8} << 20, 'x');
  wire.send(data);
  wire.finish();
  CHECK((wire.read_rest() == data));
}

TEST_CASE("a tunnel passes on only an opening that names its host") {
  const auto opening = [tls = GENERATE(true, false)](const std::string& name) {
    return tls ? client_hello({name}, 9) : cat("GET / HTTP/1.1\r\nHost: ", name, "\r\n\r\n");
  };
  const TestServer server(echo_at_end);
  const ProxyRig rig({"allowed.test"});
  for (const std::string name : {"Allowed.test", "other.test"}) {
    Wire wire = rig.tunnel_to(server.at("allowed.test"));
    wire.send(opening(name));
    wire.finish();
    CHECK((wire.read_rest() == opening(name)) == (name != "other.test"));
  }
  CHECK(rig.denials() ==
        cat(server.at("other.test"), ": named inside a connection to ", server.at("allowed.test"), '\n'));
}

TEST_CASE("an allowed name does not lead to this machine") {
  const TestServer server(echo_at_end);
  const ProxyRig rig({"*.test"});
  CHECK(rig.socks_status(kSocksConnect, "own.test", server.port()) == 2);
  CHECK(rig.socks_status(kSocksConnect, "loop.test", server.port()) == 2);
  CHECK_THAT(rig.denials(), has("an address of this machine") && has("a loopback address"));
  CHECK(server.connections() == 0);
  CHECK(rig.socks_status(kSocksConnect, "allowed.test", server.port()) == 0);
}

TEST_CASE("only an allowed name reaches the resolver and each of its addresses is tried") {
  const TestServer server(echo_at_end);
  const ProxyRig rig({"dns.test"});
  const UniqueFd resolver = bound_socket(SOCK_DGRAM, "127.0.0.1", 53);
  CHECK(rig.socks_status(kSocksConnect, "secret.test", server.port()) == 2);

  Wire wire = rig.send(socks_opening(kSocksConnect, "dns.test", server.port()));
  std::string asked;
  const auto answer = [&](std::string_view query) {
    const std::string_view question = query.substr(12, query.find('\0', 12) - 12 + 5);
    asked += question.substr(0, question.size() - 5);
    const bool is_a = question[question.size() - 3] == 1;
    std::string reply =
        cat(query.substr(0, 2), big_endian(0x81800001, 4), big_endian(is_a ? 3 : 0, 2), big_endian(0, 4), question);
    // Loopback is refused, and the private network has no route to the second address.
    for (const size_t address : {0x7f000001U, 0xc6336401U, 0xc000020aU}) {
      if (is_a) reply += cat(big_endian(0xc00c00010001, 6), big_endian(60, 4), with_length(2, big_endian(address, 4)));
    }
    return reply;
  };
  pollfd ready{resolver.get(), POLLIN, 0};
  for (int i = 0; i < 2 && poll(&ready, 1, 20000) == 1; ++i) answer_datagram(resolver.get(), answer);
  CHECK(wire.read(12).at(3) == 0);
  CHECK(ascii_lower(asked) == "\3dns\4test\3dns\4test");
}

TEST_CASE("a redirected connection is judged by the name behind its address") {
  const TestServer server(echo_at_end);
  const ProxyRig rig({server.at("allowed.test")});
  const std::string stand_in = rig.look_up("allowed.test");
  CHECK(rig.socks_status(kSocksRedirected, stand_in, server.port()) == 0);
  CHECK(rig.socks_status(kSocksRedirected, TestHosts::kAllowedAddress, server.port()) == 0);
  CHECK(rig.denials().empty());
  CHECK(rig.socks_status(kSocksRedirected, stand_in, 1) == 2);
  CHECK(rig.socks_status(kSocksRedirected, "192.0.2.20", server.port()) == 2);
  CHECK_THAT(rig.denials(), has("allowed.test:1: ") && has(server.at("other.test")));
}

TEST_CASE("a redirected loopback port is reported only if the host listens on it") {
  const TestServer server(echo_at_end);
  const ProxyRig rig({"localhost:2"});
  CHECK(rig.socks_status(kSocksRedirected, "127.0.0.1", 1) == 5);
  CHECK(rig.socks_status(kSocksRedirected, "127.0.0.1", 2) == 5);
  CHECK(rig.denials().empty());
  CHECK(rig.socks_status(kSocksRedirected, "127.0.0.1", server.port()) == 5);
  CHECK_THAT(rig.denials(), has(server.at("127.0.0.1")));
  CHECK(server.connections() == 0);
}

TEST_CASE("data that a client sent before the proxy stops still arrives") {
  std::promise<std::string> received;
  const TestServer server([&](Wire& wire) { received.set_value(wire.read_rest()); });
  ProxyRig rig({"allowed.test"});
  const std::string data(size_t{1} << 20, '\1');
  rig.tunnel_to(server.at("allowed.test")).send(data);
  rig.stop();
  CHECK(received.get_future().get().size() == data.size());
}

TEST_CASE("the proxy serves again after running out of descriptors") {
  const ProxyRig rig({});
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  // This leaves one descriptor, for the client.
  const rlimit tight{static_cast<rlim_t>(UniqueFd(dup(0)).get()) + 1, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &tight);
  Wire wire = rig.send(proxy_get("other.test", "other.test"));
  poll(nullptr, 0, 50);
  setrlimit(RLIMIT_NOFILE, &usual);
  CHECK_THAT(wire.read_rest(), has(" 403 "));
}

}  // namespace
}  // namespace policyc::test
