// Request rules, with real clients inside the sandbox and a real TLS server outside.
#include <fstream>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/test_server.h"
#include "tests/support/tls_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kOnlyOpenPaths = R"(
[[network.http]]
host = "allowed.test"
methods = ["GET"]
paths = ["/open/**"]
[[network.http]]
host = "allowed.test"
methods = ["POST"]
paths = ["/inbox/*"]
)";

/// In scripts, $S and $P are the ruled host's URLs with and without TLS, and `code` is curl showing only the status.
struct RuledSite {
  explicit RuledSite(uid_t user = ordinary_user(), uint16_t port = 0)
      : world(user), server(port, world.path("outside")) {
    world.environment["SSL_CERT_FILE"] = world.environment["GIT_SSL_CAINFO"] = server.ca_file();
    world.environment["S"] = server.url("allowed.test", "");
    world.environment["P"] = cat("http://allowed.test:", server.plain_port());
    world.environment["TLS"] = cat(server.port());
    world.environment["PLAIN"] = cat(server.plain_port());
  }

  Outcome run(const std::string& script,
              const std::string& policy = cat("network.allow = ['allowed.test']", kOnlyOpenPaths)) const {
    std::string listed;
    for (const uint16_t port : ports) listed += cat("'allowed.test:", port, "',");
    return world.inside(cat("code() { curl -s -m 20 -o /dev/null -w '%{http_code} ' \"$@\"; }\n", script),
                        {"--policy", world.write("rules.toml", policy), "--policy",
                         world.write("ports.toml", cat("network.allow = [", listed, ']'))});
  }

  TestHosts hosts;
  World world;
  TlsServer server;
  /// The `namespaces` engine redirects only the ports that a rule names.
  std::vector<uint16_t> ports{server.port(), server.plain_port()};
};

TEST_CASE("every way to a host with http rules is held to them") {
  const RuledSite site(GENERATE(from_range(test_users())));
  const Outcome outcome = site.run(R"sh(
    for way in "" -p "-x socks5h://${HTTPS_PROXY#*://}" "--noproxy allowed.test"; do
      for url in $S $P; do code $way $url/open/a; code $way $url/shut; code $way -X DELETE $url/open/a; done; echo
    done; curl -s -d data $S/open/a)sh");
  const std::string each = "200 403 403 200 403 403 \n";
  CHECK_THAT(outcome.out, has(each + each + each + each));
  CHECK_THAT(outcome.out, has(R"(methods = ["POST"], paths = ["/open/a"])"));
  CHECK_THAT(outcome.err, has(cat("denied request GET ", site.server.url("allowed.test", "/shut"))));
  CHECK_THAT(site.server.requests(), !has("shut") && !has("DELETE") && !has("POST"));
}

TEST_CASE("a request is sent as it was judged, and cannot pose as another") {
  const RuledSite site;
  const Outcome outcome = site.run(R"sh(
    code --path-as-is $S/x/../%6fpen//a?q; code --http2 $P/open/h2c; echo
    code --path-as-is $S/open/../shut; code $S/open/..%2fshut; code -H 'X_HTTP_Method_Override: PUT' $S/open/shut
    code -H 'Host: other.test' $S/open/shut; code --request-target https://other.test/open/shut $S/
    code -H 'Forwarded: host=other.test' $S/open/shut; code -X GET -d data $S/open/shut; code -X CONNECT $S/open/shut
    code -H 'Connection: Upgrade' -H 'Upgrade: SPDY/3.1' $S/open/shut; code -H 'X.HTTP.Method: PUT' $S/open/shut; echo
    code -H "Long: $(printf %070000d 0)" $S/open/shut; code -p --http2-prior-knowledge $P/open/shut; echo
    curl -s -w '%{http_code}/%{num_connects} ' -o /dev/null $S/open/1 -o /dev/null $S/open/2 -o /dev/null $S/shut)sh");
  CHECK(outcome.out == "200 200 \n403 403 403 403 403 403 403 403 403 403 \n431 000 \n200/1 200/0 403/0 ");
  CHECK_THAT(site.server.requests(), has("GET /open/a?q HTTP") && !has("shut") && !has("Upgrade") && !has("PRI"));
}

TEST_CASE("bodies stream both ways and WebSockets work under http rules") {
  const RuledSite site;
  site.world.write("ws/talk.py", R"py(
import socket, ssl, os
def talk(*steps):
    plain = socket.create_connection(("allowed.test", int(os.environ["TLS"])), 20)
    with ssl.create_default_context().wrap_socket(plain, server_hostname="allowed.test") as wire:
        for sent, awaited in steps:
            wire.sendall(sent)
            got = b""
            while awaited not in got:
                got += wire.recv(4096) or exit(got)
    print("ok")
upgrade = b" HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
talk((b"POST /inbox/drip HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n", b"one"),
     (b"3\r\ntwo\r\n", b"two"), (b"0\r\n\r\n", b"0\r\n\r\n"))
talk((b"GET /open/decline" + upgrade + b"GET /shut HTTP/1.1\r\n\r\n", b" 403 "))
talk((b"GET /open/socket" + upgrade, b" 101 "), (b"\x81frame", b"\x81frame"))
)py");
  const Outcome outcome = site.run(R"sh(python3 talk.py; curl -s $S/open/bytes/5000000 | tee big | wc -c
    curl -s --data-binary @big $S/inbox/a | tail -c 5000000 | cmp - big && echo same)sh");
  INFO(outcome.err);
  CHECK(outcome.out == "ok\nok\nok\n5000000\nsame\n");
  CHECK_THAT(site.server.requests(), !has("shut"));
}

TEST_CASE("a host with http rules cannot be reached by address or under another name") {
  const RuledSite site;
  const std::string script = R"sh(code -k https://192.0.2.10:$TLS/a; code https://alias.allowed.test:$TLS/b
    code --noproxy '*' http://alias.allowed.test:$PLAIN/c; code --connect-to ::192.0.2.20: $S/d
    code -p --connect-to ::192.0.2.20: $P/e; code --connect-to ::allowed.test: https://other.test:$TLS/open/f)sh";
  const std::string allow = "network.allow = ['*']";
  REQUIRE_THAT(site.run(script, allow).out, has("200 200 200 200 200 "));
  const std::string before = site.server.requests();
  const Outcome outcome = site.run(script, allow + kOnlyOpenPaths);
  CHECK(site.server.requests() == before);
  CHECK_THAT(outcome.err, has(cat(site.server.at("192.0.2.10"), ": it leads to allowed.test")));
  CHECK_THAT(outcome.err, has(cat(site.server.at("alias.allowed.test"), ": it leads to allowed.test")));
  CHECK(site.run("code https://other.test:$TLS/; code --noproxy '*' $S/open/", allow + kOnlyOpenPaths).out ==
        "200 200 ");
}

TEST_CASE("an untrusted project's http rule opens no way round the user's", "[once]") {
  const RuledSite site;
  const auto [host, url] = GENERATE(table<std::string, std::string>({{"192.0.2.10", "http://192.0.2.10:$PLAIN/"},
                                                                     {"*.test", "http://alias.allowed.test:$PLAIN/"},
                                                                     {"*", "http://alias.allowed.test:$PLAIN/"}}));
  const std::string script = "code -d x " + url;
  const std::string policy = cat("network.allow = ['*']", kOnlyOpenPaths);
  const std::string rule = cat("[[network.http]]\nhost = '", host, "'\n");
  REQUIRE(site.run(script, policy + rule).out == "200 ");
  site.world.write("ws/policyc.toml", rule);
  CHECK(site.run(script, policy).out == "403 ");
}

TEST_CASE("http rules for localhost hold at its other addresses", "[once]") {
  const RuledSite site;
  const std::string script =
      "for host in 127.0.0.2 0.0.0.0 localhost; do code --noproxy '' -d x http://$host:$PLAIN/; done";
  const std::string allow = "network.allow = ['127.0.0.0/8', '0.0.0.0']\n";
  REQUIRE(site.run(script, allow).out == "200 200 200 ");
  CHECK(site.run(script, allow + "network.http = [{host = 'localhost', methods = ['GET']}]").out == "403 403 403 ");
}

TEST_CASE("a client may leave TLS to the proxy", "[once]") {
  RuledSite site;
  site.world.write("ws/ask.py", R"py(
import http.client, os, sys
proxy = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].split("//")[1], timeout=20)
for url in sys.argv[1:]:
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"} if url.endswith("socket") else {}
    proxy.request("GET", url, headers=upgrade)
    response = proxy.getresponse()
    response.read()
    print(response.status, end=" ")
    if response.status == 101:
        proxy.sock.sendall(b"frame")
        print(proxy.sock.recv(5).decode(), end=" ")
)py");
  const std::string allow = "network.allow = ['allowed.test']";
  CHECK(site.run("python3 ask.py $S/a $S/b $P/c https://other.test:$TLS/shut $S/socket", allow).out ==
        "200 200 200 403 101 frame ");
  CHECK(site.run("python3 ask.py $S/open/a $S/shut").out == "200 403 ");
  // The connection that the first request leaves open has no TLS.
  CHECK(site.run("python3 ask.py $P/a https://allowed.test:$PLAIN/shut", allow).out == "200 502 ");
  site.world.environment.erase("SSL_CERT_FILE");
  CHECK(site.run("python3 ask.py $S/shut", allow).out == "502 ");
  CHECK_THAT(site.server.requests(), has("GET /b HTTP") && !has("shut"));
}

TEST_CASE("other protocols reach a host with credentials, and not one with http rules") {
  RuledSite site;
  const TestServer greeter([](Wire& wire) { wire.send("SSH-2.0-server\n"); });
  const TestServer echo([](Wire& wire) { wire.send(wire.read_through("\n")); });
  site.ports = {greeter.port(), echo.port()};
  site.world.environment["TOKEN"] = "a-value-for-this-test";
  const std::string script = cat("head -1 </dev/tcp/allowed.test/", greeter.port(), "; exec 3<>/dev/tcp/allowed.test/",
                                 echo.port(), "; echo SSH-2.0-client >&3; head -1 <&3");
  CHECK(site.run(script, "network.allow = ['allowed.test']\ncredential = [{env = 'TOKEN', hosts = ['allowed.test']}]")
            .out == "SSH-2.0-server\nSSH-2.0-client\n");
  const Outcome outcome = site.run(script);
  CHECK_THAT(outcome.out, !has("SSH"));
  CHECK_THAT(outcome.err,
             has(cat(greeter.port(), ": it has http rules")) && has(cat(echo.port(), ": it has http rules")));
}

TEST_CASE("a server is trusted only for its own name, by a file that the sandbox cannot write") {
  RuledSite site;
  const Outcome misnamed =
      site.run("curl -s https://192.0.2.20:$TLS/", "extends = ['preset:read-only']\nnetwork.allow = ['*']");
  CHECK_THAT(misnamed.out, has("IP address mismatch"));
  site.world.environment.erase("SSL_CERT_FILE");
  const Outcome unknown = site.run("code $S/open/a");
  CHECK(unknown.out == "502 ");
  CHECK_THAT(unknown.err, has("its certificate cannot be verified"));
  site.world.prepare(
      cat("mkdir certs; cp ", site.server.ca_file(), " certs; openssl rehash certs; cp -r certs ../outside"));
  site.world.environment["SSL_CERT_DIR"] = site.world.path("ws/certs");
  CHECK_THAT(site.run("curl -s $S/open/a").out, has("ignored, as the sandbox can write to it"));
  CHECK(site.server.requests().empty());
  site.world.environment["SSL_CERT_DIR"] = site.world.path("outside/certs");
  CHECK(site.run("code $S/open/a").out == "200 ");
  site.world.environment.erase("SSL_CERT_DIR");
  site.world.environment["SSL_CERT_FILE"] = site.world.path("ws/certs/ca.pem");
  CHECK(site.run("code $S/open/a; echo >>certs/ca.pem || echo protected").out == "200 protected\n");
}

TEST_CASE("an approved host keeps its http rules, and a revocation ends its decrypted connections", "[once]") {
  const RuledSite site;
  const std::string host = site.server.at("allowed.test");
  site.world.write("ws/client.py", R"py(
import http.client, os
def ask(path):
    connection = http.client.HTTPSConnection("allowed.test", int(os.environ["TLS"]), timeout=20)
    connection.request("GET", path)
    response = connection.getresponse()
    response.read()
    print(response.status, flush=True)
    return connection
ask("/shut")
kept = ask("/open/a")
try:
    print(kept.sock.recv(1) or "closed")
except (ConnectionError, http.client.ssl.SSLError):
    print("closed")
)py");
  site.world.prepare("policyc allow " + host);
  Process run(site.world.launch(
      {"policyc", "run", "--policy", site.world.write("rules.toml", kOnlyOpenPaths), "--", "python3", "client.py"}));
  REQUIRE(run.wait_for_output("200\n"));
  site.world.prepare("policyc allow --revoke " + host);
  CHECK(run.finish().out == "403\n200\nclosed\n");
}

TEST_CASE("the read-only preset lets out no body and no WebSocket") {
  const RuledSite site;
  CHECK(site.run("code $S/a; code -I $S/a; code -d x $S/a; code -X GET -d x $S/a\n"
                 "code -H 'Connection: Upgrade' -H 'Upgrade: websocket' $S/a",
                 "extends = ['preset:read-only']\nnetwork.allow = ['allowed.test']")
            .out == "200 200 403 403 403 ");
}

TEST_CASE("git fetches and cannot push under the github-fetch preset", "[once]") {
  const RuledSite site(getuid(), 443);
  std::ofstream("/etc/hosts", std::ios::app) << "192.0.2.30 github.com\n";  // `TestHosts` has covered it with its own.
  site.world.prepare(
      "git init -q --bare -b main ../outside/acme/app.git; git init -q -b main seed; cd seed\n"
      "git commit -q --allow-empty -m one; git push -q https://github.com/acme/app.git main");
  const Outcome outcome = site.run(R"sh(git clone -q https://github.com/acme/app.git && cd app && git fetch -q &&
    git log --format=%s; git commit -q --allow-empty -m two; git push -q || echo refused)sh",
                                   "extends = ['preset:github-fetch']");
  CHECK(outcome.out == "one\nrefused\n");
  CHECK_THAT(outcome.err, has("denied request POST https://github.com/acme/app.git/git-receive-pack"));
  CHECK(site.world.outside("git -C ../outside/acme/app.git log --format=%s").out == "one\n");
}

TEST_CASE("explain, compile and learn know the http rules", "[once]") {
  const RuledSite site;
  site.world.write("rules.toml", cat("network.allow = ['allowed.test']", kOnlyOpenPaths));
  const Outcome outcome = site.world.outside(R"sh(with="--policy ../rules.toml"
    policyc explain $with request 'GET https://allowed.test/open/a'
    policyc explain $with request 'PUT https://allowed.test/open/a'
    policyc compile $with --target proxy | python3 -c 'import json, sys; print(json.load(sys.stdin)["http"][1]["paths"])'
    policyc learn $with -- curl -s -X PUT $S/new >../more.toml
    policyc run $with --policy ../more.toml -- curl -s -X PUT $S/new)sh");
  CHECK_THAT(outcome.out,
             has("allow: request GET") && has("deny: request PUT") && has("['/inbox/*']") && has("PUT /new HTTP"));
}

}  // namespace
}  // namespace policyc::test
