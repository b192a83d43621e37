// `policyc allow`, as a person uses it. The agents' own tests cover it as a model sends it.
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

bool host_is_allowed(const World& world, const std::string& host) {
  return world.policyc({"explain", "host", host}).out.starts_with("allow");
}

}  // namespace

TEST_CASE("a running sandbox follows an approval and its revocation", "[once]") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  const std::string engine = GENERATE("full", "supervisor", "namespaces");
  CAPTURE(engine);
  const World world(GENERATE(from_range(test_users())));
  SKIP_UNLESS(world.inside("true", {"--engine", engine}).status == 0, "this host lacks the engine");
  const TestHosts hosts;
  world.write("outside/page", "served\n");
  const TestServer server(world.path("outside"));
  const std::string host = server.at("other.test");
  world.write("ws/client.sh", cat("fetch() { curl -fs -m 20 \"$@\" http://", host, R"(/page || echo failed; }
pause() { echo "$1" >&2; until [ -e "$1" ]; do sleep 0.01; done; }
fetch; policyc allow other.test; fetch; pause step1
fetch; fetch --proxytunnel; pause step2
fetch)"));

  Process run(world.launch({"policyc", "run", "--engine", engine, "--", "bash", "client.sh"}));
  REQUIRE(run.wait_for_output("step1"));
  world.prepare(cat("policyc allow ", host, "; touch step1"));
  REQUIRE(run.wait_for_output("step2"));
  world.prepare(cat("policyc allow --revoke ", host, "; touch step2"));
  const Outcome outcome = run.finish();
  CHECK(outcome.out == "failed\nfailed\nserved\nserved\nfailed\n");
  CHECK_THAT(outcome.err, has("for this workspace: policyc allow " + host) && has("approvals take a person"));
  CHECK(server.connections() == 2);
  CHECK_THAT(world.policyc({"log"}).out, has("approved network  " + host) && has("revoked network  " + host));
}

TEST_CASE("a revocation ends kept-alive connections and open tunnels", "[once]") {
  const World world;
  const TestHosts hosts;
  const TestServer server([](Wire& wire) {
    while (!wire.read_through("\r\n\r\n").empty()) wire.send("HTTP/1.1 204 No Content\r\n\r\n");
  });
  const std::string host = server.at("other.test");
  world.write("ws/client.py", R"(import http.client, os, sys, time
host, proxy = sys.argv[1], os.environ["HTTP_PROXY"].split("//")[1]
kept, tunnel = (http.client.HTTPConnection(proxy, timeout=20) for _ in range(2))
tunnel.set_tunnel(host)
def get(connection, url):
    try:
        connection.request("GET", url)
        response = connection.getresponse()
        response.read()
        return response.status == 204
    except ConnectionError:
        return False
print(get(kept, f"http://{host}/"), get(tunnel, "/"), "open", flush=True)
while not os.path.exists("revoked"):
    time.sleep(0.01)
print(get(kept, f"http://{host}/"))
try:
    print("closed" if tunnel.sock.recv(1) == b"" else "data")
except ConnectionError:
    print("closed")
)");
  world.prepare("policyc allow " + host);
  Process run(world.launch({"policyc", "run", "--", "python3", "client.py", host}));
  REQUIRE(run.wait_for_output("open"));
  world.prepare(cat("policyc allow --revoke ", host, "; touch revoked"));
  CHECK(run.finish().out == "True True open\nFalse\nclosed\n");
}

TEST_CASE("approvals belong to one workspace and survive concurrent writers", "[once]") {
  const World world;
  world.prepare(
      "for i in {1..12}; do policyc allow H$i.test. & done; wait; policyc allow --workspace ../outside b.test");
  CHECK(world.outside("policyc allow --list | wc -l").out == "12\n");
  CHECK_THAT(world.policyc({"allow", "--list", "--json"}).out, has(R"({"host": "h7.test"})"));
  CHECK_THAT(world.policyc({"compile", "--target", "proxy"}).out, has("h7.test"));
  CHECK(host_is_allowed(world, "h1.test"));
  CHECK(!host_is_allowed(world, "b.test"));
  for (const char* bad : {"*", "https://a.test/", "a.test\nb.test", "a.test:0"}) {
    CHECK_THAT(world.policyc({"allow", bad}).err, has("cannot approve"));
  }
  CHECK_THAT(world.policyc({"allow", "--revoke", "b.test"}).err, has("is not approved"));

  CHECK(world.inside("rm ~/.local/state/policyc/approvals/[0-9a-f]*").status != 0);
  world.prepare("sed -i s/h12/h13/ ~/.local/state/policyc/approvals/[0-9a-f]*");
  CHECK(!host_is_allowed(world, "h1.test"));
  CHECK_THAT(world.inside("true").err, has("damaged"));
}

TEST_CASE("an approval does not lift a deny or a request rule", "[once]") {
  const World world;
  world.write("ws/policyc.toml",
              "[network]\ndeny = ['bad.a.test', '*.b.test']\n[[network.http]]\nhost = 'c.test'\nmethods = ['GET']\n");
  for (const char* denied : {"bad.a.test:443", "*.x.b.test"}) {
    const Outcome outcome = world.policyc({"allow", denied});
    CHECK(outcome.status == 125);
    CHECK_THAT(outcome.err, has("no approval lifts"));
  }
  CHECK_THAT(world.policyc({"allow", "*.a.test"}).out, has("Still denied") && has("bad.a.test"));
  CHECK(host_is_allowed(world, "good.a.test"));
  CHECK(!host_is_allowed(world, "bad.a.test"));
  CHECK_THAT(world.policyc({"allow", "c.test"}).out, has("Requests are still limited"));
}

TEST_CASE("the administrator can rule approvals out", "[once]") {
  const World world;
  SKIP_UNLESS(world.outside("unshare -Urm true").status == 0, "no user namespace for a private /etc");
  world.write("outside/etc/policyc/policy.toml",
              GENERATE("lock = ['network.allow']\n", "lock = ['network']\n", "[commands]\nescalate = false\n"));
  world.prepare("policyc allow old.test");
  const Outcome outcome = world.outside(
      "unshare -Urm sh -c 'mount --bind ../outside/etc /etc && { policyc allow new.test; policyc explain host "
      "old.test; }'");
  CHECK_THAT(outcome.err, has("nothing was approved: the administrator") && has("ignored the approved hosts"));
  CHECK(outcome.out.starts_with("deny"));
}

TEST_CASE("saving a host keeps the rest of the file", "[once]") {
  const World world;
  const auto [before, after] = GENERATE(table<std::string, std::string>(
      {{"# mine\n", "# mine\n\n[network]\nallow = [\"n.test\"]\n"},
       {"[network] # net\ndeny = []\n", "[network] # net\nallow = [\"n.test\"]\ndeny = []\n"},
       {"network.allow = [] # none\n", "network.allow = [\"n.test\"] # none\n"},
       {"[network]\nallow = ['a.test'] # a\n", "[network]\nallow = ['a.test', \"n.test\"] # a\n"},
       {"[network]\nallow = [\n  'a.test', # a\n]\n", "[network]\nallow = [\n  'a.test', # a\n  \"n.test\",\n]\n"}}));
  world.write("home/.config/policyc/policy.toml", before);
  world.prepare("policyc allow n.test --save user; policyc allow n.test --save user");
  CHECK(world.outside("cat ~/.config/policyc/policy.toml").out == after);
  CHECK_THAT(world.policyc({"allow", "--revoke", "n.test"}).out, has("Still allowed by"));
}

TEST_CASE("saving to a project trusts no other change", "[once]") {
  const World world;
  const std::string file = GENERATE("policyc.toml", "policyc.json");
  if (file.ends_with("json")) world.write("ws/policyc.json", "{}\n");
  world.prepare("for h in a.test b.test; do policyc allow $h --save project; policyc allow --revoke $h; done");
  CHECK(host_is_allowed(world, "a.test"));
  CHECK(host_is_allowed(world, "b.test"));

  world.prepare("sed -i s/a.test/pending.test/ " + file);
  CHECK_THAT(world.policyc({"allow", "c.test", "--save", "project"}).out, has("not trusted"));
  CHECK(host_is_allowed(world, "c.test"));
  CHECK(!host_is_allowed(world, "pending.test"));

  world.prepare(cat("mv ", file, " ../outside; ln -s ../outside/", file));
  CHECK_THAT(world.policyc({"allow", "d.test", "--save", "project"}).err, has("out of the workspace"));
  CHECK(!host_is_allowed(world, "d.test"));
}

}  // namespace policyc::test
