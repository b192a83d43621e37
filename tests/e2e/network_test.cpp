// Real clients inside the sandbox, and servers on the test's private network.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

struct NetworkWorld : World {
  explicit NetworkWorld(uid_t user) : World(user) { write("outside/page", "served\n"); }

  TestHosts hosts;
  TestServer server{path("outside")};
};

std::string denied_connection(const std::string& target) { return "policyc: denied connection to " + target; }

TEST_CASE("curl reaches an allowed host and no other by every way out") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  const NetworkWorld world(GENERATE(from_range(test_users())));
  const std::string way = GENERATE("", "--proxytunnel", "--socks5-hostname \"${HTTP_PROXY#*://}\"", "--noproxy '*'");
  CAPTURE(way);
  const std::string refused = world.server.at("other.test");
  REQUIRE(world.outside(cat("curl -fsS http://", refused, "/page")).out == "served\n");

  const Outcome outcome =
      world.inside(cat("for host in ", world.server.at("allowed.test"), ' ', refused, "; do curl -fsS -m 20 ", way,
                       " http://$host/page || echo failed; done"),
                   // With no listener, a direct client needs its port to be listed.
                   {"--allow-host", lacks_listener() ? world.server.at("allowed.test") : "allowed.test"});
  CHECK(outcome.out == "served\nfailed\n");
  CHECK_THAT(outcome.err, has(denied_connection(refused)) && has(cat("network.allow = [\"", refused, "\"]")));
  CHECK(world.server.connections() == 2);
}

TEST_CASE("git clones from an allowed host and no other") {
  SKIP_UNLESS(have_program("git"), "git is not installed");
  const NetworkWorld world(GENERATE(from_range(test_users())));
  world.prepare(
      "cd ../outside; git init -q .; git add page; git commit -qm first\n"
      "git clone -q --bare . repo.git; git -C repo.git update-server-info");
  const auto clone = [&](const char* host) { return cat("git clone -q http://", world.server.at(host), "/repo.git "); };
  world.prepare(clone("other.test") + "../tmp/control");

  const Outcome outcome =
      world.inside(cat(clone("allowed.test"), "one; ", clone("other.test"), "two"), {"--allow-host", "allowed.test"});
  CHECK(world.read("ws/one/page") == "served\n");
  CHECK_FALSE(world.exists("ws/two/page"));
  CHECK_THAT(outcome.err, has(denied_connection(world.server.at("other.test"))));
}

TEST_CASE("with no allowed host an HTTPS request fails and is named") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  const NetworkWorld world(GENERATE(from_range(test_users())));
  const Outcome outcome = world.inside(cat("curl -sS -m 20 https://", world.server.at("allowed.test")));
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, has(denied_connection(world.server.at("allowed.test"))));
  CHECK(world.server.connections() == 0);
}

TEST_CASE("a raw client reaches a listed port of localhost and no other") {
  const NetworkWorld world(GENERATE(from_range(test_users())));
  const TestServer listed([](Wire& wire) { wire.send("listed\n"); });
  const TestServer unlisted([](Wire& wire) { wire.send("unlisted\n"); });
  const std::string script =
      cat("for port in ", listed.port(), ' ', unlisted.port(), " 1; do cat </dev/tcp/127.0.0.1/$port; done");
  REQUIRE(world.outside(script).out == "listed\nunlisted\n");

  const Outcome outcome = world.inside(script, {"--allow-host", listed.at("localhost")});
  CHECK(outcome.out == "listed\n");
  if (lacks_listener()) return;  // No proxy hears of the attempt.
  CHECK_THAT(outcome.err, has(denied_connection(unlisted.at("127.0.0.1"))) && has(unlisted.at("localhost")));
  CHECK_THAT(outcome.err, !has(denied_connection("127.0.0.1:1:")));
}

/// `ask` sends its text on a new connection to the proxy.
constexpr const char* kRawProxyClient = R"py(
import os, socket, sys, time
def ask(text):
    wire = socket.create_connection(("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2])), 20)
    wire.sendall(text.encode())
    return wire
)py";

TEST_CASE("a password in a refused URL is not reported", "[once]") {
  const NetworkWorld world(ordinary_user());
  world.write("ws/client.py", cat(kRawProxyClient, R"py(
ask("GET http://ann:hunter2@other.test/ HTTP/1.1\r\n\r\n").recv(1)
ask("GET http://allowed.test/ HTTP/1.1\r\nHost: ann:hunter2@allowed.test\r\n\r\n").recv(1)
)py"));
  CHECK_THAT(world.inside("python3 client.py", {"--allow-host", "allowed.test"}).err,
             has("@other.test") && has("@allowed.test") && !has("hunter2"));
}

TEST_CASE("a client that pauses still gets the end of its answer", "[once]") {
  const NetworkWorld world(ordinary_user());
  world.write("outside/big", std::string(500000, '#'));
  // Once the proxy has closed, anything that the client sends resets the connection. So does time, but only minutes.
  world.write("ws/client.py", cat(kRawProxyClient, R"py(
wire = ask(f"GET http://{sys.argv[1]}/big HTTP/1.1\r\nConnection: close\r\n\r\n")
time.sleep(4)
wire.sendall(b"\r\n")
print(wire.makefile("rb").read().count(b"#"))
)py"));
  CHECK(world.inside("python3 client.py " + world.server.at("allowed.test"), {"--allow-host", "allowed.test"}).out ==
        "500000\n");
}

TEST_CASE("open tunnels that use up the descriptors do not stop the proxy", "[once]") {
  const NetworkWorld world(ordinary_user());
  world.write("ws/client.py", cat(kRawProxyClient, R"py(
first = ask(f"CONNECT {sys.argv[1]} HTTP/1.1\r\n\r\n")
first.recv(100)
others = [ask("") for _ in range(58)]
time.sleep(2.5)
others.clear()
first.sendall(b"GET /page HTTP/1.0\r\n\r\n")
print(first.recv(12).decode()[9:])
)py"));
  const Outcome outcome = world.outside("ulimit -n 64; policyc run --allow-host allowed.test -- python3 client.py " +
                                        world.server.at("allowed.test"));
  CHECK(outcome.out == "200\n");
  CHECK_THAT(outcome.err, !has("the proxy stopped"));
}

TEST_CASE("a client that resolves names itself gets an address only for an allowed name") {
  const NetworkWorld world(GENERATE(from_range(test_users())));
  const Outcome outcome =
      world.inside("getent ahostsv4 new.allowed.test; getent ahosts unlisted.test", {"--allow-host", "*.allowed.test"});
  CHECK(outcome.out.starts_with("198.1"));
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, has(denied_connection("unlisted.test:")) && !has("search.test"));
}

}  // namespace
}  // namespace policyc::test
