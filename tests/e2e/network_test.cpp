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
