// Chaining to a company's proxy: the real tinyproxy, and stand-ins for proxies that misbehave.
#include <sys/socket.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/test_server.h"
#include "tests/support/tls_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kUpstreamLogin = "ann:open%2Esesame@";
constexpr const char* kUpstreamToken = "YW5uOm9wZW4uc2VzYW1l";

struct CompanyWorld : World {
  explicit CompanyWorld(uid_t user = ordinary_user()) : World(user) { write("outside/page", "served\n"); }

  /// Starts a tinyproxy that wants a password and allows CONNECT to one port, and names it in the variables.
  void use_tinyproxy(uint16_t connect_port) {
    const uint16_t port = port_of(bound_socket(SOCK_STREAM, "127.0.0.1"));
    const std::string settings = cat("Port ", port, "\nListen 127.0.0.1\nBasicAuth ann open.sesame\nConnectPort ",
                                     connect_port, "\nLogLevel Info\n");
    tinyproxy.emplace(launch({"tinyproxy", "-d", "-c", write("tinyproxy.conf", settings)}));
    REQUIRE(tinyproxy->wait_for_output("Accepting connections"));
    proxy_address = cat("127.0.0.1:", port);
    use_proxy(cat("http://", kUpstreamLogin, proxy_address));
  }

  void use_proxy(const std::string& url) { environment["HTTP_PROXY"] = environment["HTTPS_PROXY"] = url; }

  Outcome fetch(const std::string& arguments) const {
    return inside("curl -sS -m 20 " + arguments, {"--allow-host", "*.test", "--allow-host", server.at("allowed.test")});
  }
  std::string page() const { return cat(" http://", server.at("allowed.test"), "/page"); }

  TestHosts hosts;
  TestServer server{path("outside")};
  std::optional<Process> tinyproxy;
  std::string proxy_address;
};

TEST_CASE("every way out goes through the company's proxy, with its password") {
  SKIP_UNLESS(have_program("tinyproxy") && have_program("curl"), "tinyproxy or curl is not installed");
  CompanyWorld world(GENERATE(from_range(test_users())));
  const std::string way = GENERATE("", "--proxytunnel", "--socks5-hostname \"${HTTP_PROXY#*://}\"", "--noproxy '*'");
  CAPTURE(way);
  world.use_tinyproxy(way.empty() ? 443 : world.server.port());
  CHECK(world.fetch(way + world.page() + world.page()).out == "served\nserved\n");
  CHECK(
      world.tinyproxy->wait_for_output(cat(way.empty() ? "GET http://" : "CONNECT ", world.server.at("allowed.test"))));

  const size_t before = world.server.connections();
  world.use_proxy(cat("ann:wrong@", world.proxy_address));
  const Outcome refused = world.fetch(way + world.page());
  // Some versions of tinyproxy answer with 401, which for a plain request could be the origin's, and so is passed on.
  CHECK_THAT(refused.out + refused.err, has("refused the user and password") || has("401 Unauthorized"));
  CHECK(world.server.connections() == before);
}

TEST_CASE("a tunnel to port 80 needs no CONNECT, and neither the origin nor the command gets the password", "[once]") {
  SKIP_UNLESS(have_program("tinyproxy") && have_program("curl"), "tinyproxy or curl is not installed");
  CompanyWorld world;
  world.use_tinyproxy(443);
  world.environment["FTP_PROXY"] = cat(kUpstreamLogin, world.proxy_address);
  const UniqueFd origin = bound_socket(SOCK_STREAM, "0.0.0.0", 80);
  Process run(world.launch({"policyc", "run", "--allow-host", "allowed.test:80", "--", "bash", "-c",
                            "env; curl -sS -m 20 --proxytunnel -d 'sent$' http://allowed.test/x"}));
  const timeval patience{20, 0};
  setsockopt(origin.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  {
    Wire wire(UniqueFd(accept4(origin.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    CHECK_THAT(wire.read_through("sent$"), has("POST /x ") && has("tinyproxy") && has("sent$") && !has(kUpstreamToken));
    wire.send("HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nanswered");
  }
  CHECK_THAT(run.finish().out, has("answered") && !has("sesame"));
}

TEST_CASE("TLS runs over the company's tunnel, with request rules or without", "[once]") {
  SKIP_UNLESS(have_program("tinyproxy") && have_program("curl"), "tinyproxy or curl is not installed");
  CompanyWorld world;
  const TlsServer secure;
  world.use_tinyproxy(secure.port());
  world.environment["SSL_CERT_FILE"] = world.environment["CURL_CA_BUNDLE"] = secure.ca_file();
  const std::string policy = world.write("outside/policy.toml", R"(version = 1
[network]
allow = ["allowed.test", "other.test"]
[[network.http]]
host = "allowed.test"
methods = ["GET"]
)");
  const auto status = [&](const char* method, const char* host) {
    return world
        .inside(cat("curl -sS -m 20 -o /dev/null -w '%{http_code}' -X ", method, ' ', secure.url(host)),
                {"--policy", policy})
        .out;
  };
  CHECK(status("POST", "other.test") == "200");
  CHECK(status("GET", "allowed.test") == "200");
  CHECK(status("POST", "allowed.test") == "403");
  CHECK(world.tinyproxy->wait_for_output("CONNECT " + secure.at("allowed.test")));
  CHECK_THAT(secure.requests(), !has(kUpstreamToken));
}

TEST_CASE("only what the policy allows, and is not local or exempt, reaches the company's proxy", "[once]") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  CompanyWorld world;
  const TestServer proxy([](Wire& wire) { wire.send("HTTP/1.0 200 OK\r\n\r\n" + wire.read_through("\r\n\r\n")); });
  world.use_proxy(proxy.at("localhost"));
  CHECK_THAT(world.fetch("http://denied.example/").out, has("not an allowed host"));
  CHECK_THAT(world.fetch("http://own.test/").out, has("an address of this machine"));
  CHECK_THAT(world.fetch("http://192.0.2.20/").out, has("not an allowed host"));
  const std::string local = world.server.at("localhost");
  CHECK(world.inside(cat("curl -sS --noproxy '' ", local, "/page"), {"--allow-host", local}).out == "served\n");
  world.environment["NO_PROXY"] = "example.com, .allowed.test";
  CHECK(world.fetch(world.page()).out == "served\n");
  CHECK(proxy.connections() == 0);

  const UniqueFd silent_resolver = bound_socket(SOCK_DGRAM, "127.0.0.1", 53);
  CHECK_THAT(world.fetch("http://unknown.test/a").out, has("GET http://unknown.test/a HTTP/1.1"));
}

TEST_CASE("the company's password is hidden wherever a chunked error page is cut", "[once]") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  CompanyWorld world;
  const TestServer quoting([](Wire& wire) {
    wire.read_through("\r\n\r\n");
    std::string page;
    while (page.size() < 0x78000) page += kUpstreamToken;
    wire.send(cat("HTTP/1.1 403 No\r\nTransfer-Encoding: chunked\r\n\r\n78000\r\n", page, "\r\n0\r\n\r\n"));
  });
  world.use_proxy(cat("http://", kUpstreamLogin, quoting.at("localhost")));
  CHECK(world.fetch(world.page() + " | tr -s X").out == "X");
}

TEST_CASE("an unusable company proxy is named, and is never bypassed", "[once]") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  CompanyWorld world;
  const std::string way = GENERATE("", "--proxytunnel");
  const auto echoing = [](const std::string& start) {
    return [start](Wire& wire) { wire.send(start + wire.read_through("\r\n\r\n")); };
  };
  const TestServer garbage(echoing("\1\2\r\n"));
  const TestServer endless(echoing("HTTP/1.1 200 OK\r\nX: " + std::string(70000, 'x')));
  const TestServer asking(echoing("HTTP/1.1 407 Who\r\n\r\n"));
  const TestServer refusing(echoing("HTTP/1.1 403 No\r\n\r\n"));
  const std::string login = cat("http://", kUpstreamLogin);
  const std::pair<std::string, std::string> cases[] = {
      {login + garbage.at("localhost"), "sent no valid HTTP response"},
      {login + endless.at("localhost"), "sent no valid HTTP response"},
      {login + asking.at("localhost"), "refused the user and password"},
      {login + refusing.at("localhost"), way.empty() ? "Proxy-Authorization" : "with status 403"},
      {login + "localhost:1", "_PROXY: cannot connect to localhost:1"},
      {login + "localhost:port", "_PROXY is malformed"},
      {cat("socks5://", kUpstreamLogin, "localhost:1"), "only http:// proxies are supported"},
  };
  for (const auto& [url, expected] : cases) {
    world.use_proxy(url);
    const Outcome outcome = world.fetch(way + world.page());
    CHECK_THAT(outcome.out + outcome.err, has(expected) && !has("sesame") && !has(kUpstreamToken));
  }
  world.use_proxy(login + refusing.at("localhost"));
  CHECK_THAT(world.fetch("-X TRACE" + world.page()).out, has("cannot be sent through"));
  CHECK(world.server.connections() == 0);
}

}  // namespace
}  // namespace policyc::test
