// A credential reaches its hosts, and its value is nowhere that a command can look.
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/proxy/base64_text.h"
#include "runtime/proxy/secrets.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/tls_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kRealValue = "real-Zq81vLk3Xw0pT7mB5nRc9dYh2sJf6gUe4aQi";
/// Finds the value's end, which outlasts a `free`, and does not find itself.
constexpr const char* kRealValuePattern = "'2sJf6gUe4aQ[i]'";

struct CredentialWorld : World {
  explicit CredentialWorld(uid_t user = ordinary_user(), const std::string& more = {}) : World(user) {
    environment["SSL_CERT_FILE"] = server.ca_file();
    environment["API_TOKEN"] = kRealValue;
    write("home/.config/policyc/policy.toml",
          cat("version = 1\n", more, "[network]\nallow = [\"", server.at("allowed.test"), "\", \"",
              server.at("other.test"), "\", \"allowed.test:", server.plain_port(),
              "\"]\n[[credential]]\nenv = \"API_TOKEN\"\nhosts = [\"allowed.test\"]\n"));
  }

  TestHosts hosts;
  TlsServer server;
};

TEST_CASE("a credential reaches its host and the echo does not bring it back") {
  const CredentialWorld world(GENERATE(from_range(test_users())));
  const std::string basic = to_base64(cat("x:", kRealValue));
  const std::string url = world.server.url("allowed.test");
  REQUIRE_THAT(world.outside(cat("curl -s --cacert $SSL_CERT_FILE -H \"Key: $API_TOKEN\" ", url)).out, has(kRealValue));

  const Outcome outcome = world.inside(cat("curl -sS -X TRACE -H \"Authorization: Bearer $API_TOKEN\" ", url,
                                           "; curl -sS -u x:$API_TOKEN ", url, "; curl -sS -u $API_TOKEN: ", url));
  CAPTURE(outcome.err);
  CHECK_THAT(world.server.requests(), has(cat("Bearer ", kRealValue)) && has(cat("Basic ", basic)) &&
                                          has(cat("Basic ", to_base64(cat(kRealValue, ':')))));
  CHECK_THAT(outcome.out, has("Bearer XXXX") && !has(kRealValue) && !has(basic.substr(8, 16)));
}

TEST_CASE("a placeholder stays one toward another host and without TLS") {
  const CredentialWorld world;
  const Outcome outcome = world.inside(cat("echo -n $API_TOKEN; for url in ", world.server.url("other.test"),
                                           " http://allowed.test:", world.server.plain_port(),
                                           "; do curl -sS -o /dev/null -H \"Key: $API_TOKEN\" $url; done"));
  CHECK_THAT(outcome.out, has("policyc_"));
  CHECK_THAT(world.server.requests(), has("Key: " + outcome.out) && !has(kRealValue));
}

TEST_CASE("a credential is not put where a server would keep or convert it", "[once]") {
  const CredentialWorld world;
  const Outcome outcome = world.inside(cat("url=", world.server.url("allowed.test"), R"sh(
    for name in User-Agent Content-Type Accept Origin X-Amz-Meta-Note X_Request_Id; do curl -sS -H "$name: $API_TOKEN" $url; done
    curl -sS -H 'Connection: Accept-Encoding, Upgrade' -H 'Upgrade: h2c, other' -H 'Accept-Charset: utf-16' ${url}decline)sh"));
  CHECK_THAT(world.server.requests(), has("X_Request_Id: policyc_") && !has(kRealValue));
  const std::string last = outcome.out.substr(outcome.out.rfind("GET /decline"));
  CHECK_THAT(last, has("Accept-Encoding: identity") && !has("h2c") && !has("utf-16"));

  world.inside(cat("curl -sS -H \"Key: $(printf \"$API_TOKEN %.0s\" {1..17})\" ", world.server.url("allowed.test")));
  CHECK_THAT(world.server.requests(), has(cat(kRealValue, ' ', kRealValue, " policyc_")));
}

TEST_CASE("no spelling of a header asks a credential's host for compression", "[once]") {
  const CredentialWorld world;
  world.inside(cat("curl -sS -H 'Accept_Encoding: gzip' -H 'accept.encoding: gzip' -H 'Grpc-Accept-Encoding: gzip' ",
                   "-H 'Data-Im: kept' ", world.server.url("allowed.test")));
  CHECK_THAT(world.server.requests(), has("Accept-Encoding: identity") && has("kept") && !has("gzip"));
}

TEST_CASE("a credential with spaces before it is hidden in an echo without them", "[once]") {
  CredentialWorld world;
  world.environment["API_TOKEN"] = cat("  ", kRealValue);
  const Outcome outcome = world.inside(cat("curl -sS -H \"Key: $API_TOKEN\" ", world.server.url("allowed.test")));
  CHECK_THAT(world.server.requests(), has(kRealValue));
  CHECK_THAT(outcome.out, has("Key: XXXX") && !has(kRealValue));
}

TEST_CASE("a command's own server gets no credential, even with a trusted certificate", "[once]") {
  NEEDS_FULL_ENGINE("the command cannot take a port that the host uses");
  CredentialWorld world;
  const std::string host = world.server.at("localhost");
  const std::string policy =
      world.write("outside/local.toml",
                  cat("network.allow = ['", host, "']\ncredential = [{env = 'API_TOKEN', hosts = ['localhost']}]\n"));
  const std::string request = cat("curl -sS --noproxy '' -H \"Key: $API_TOKEN\" https://", host);
  world.inside(request, {"--policy", policy});
  REQUIRE_THAT(world.server.requests(), has(kRealValue));

  for (const char* name : {"server.pem", "server.key"})
    world.write(cat("ws/", name), *read_file(join_path(parent_of(world.server.ca_file()), name), 1 << 16));
  world.write("ws/pose.py", R"(
import socket, ssl, subprocess, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
socket.setdefaulttimeout(20)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
subprocess.Popen(sys.argv[2:])
print(context.wrap_socket(server.accept()[0], server_side=True).recv(4096))
)");
  const Outcome outcome =
      world.inside(cat("python3 pose.py ", world.server.port(), ' ', request), {"--policy", policy});
  CAPTURE(outcome.err);
  CHECK_THAT(outcome.out, has("Key: policyc_") && !has(kRealValue));
}

TEST_CASE("a session's record holds paths and no secret that starts with a slash", "[once]") {
  World world;
  world.environment["API_TOKEN"] = "/usr/not-to-keep";
  world.environment["SIGNER"] = "/Zq81/not-to-keep";
  world.environment["HELPER"] = "/usr/bin/env --token not-to-keep";
  world.environment["CODEX_HOME"] = world.path("outside/yet-to-be-made");
  world.environment["PASSWORD_STORE_DIR"] = world.path("outside");
  world.policyc({"hook", "codex"}, R"({"hook_event_name": "SessionStart", "session_id": "paths"})");
  CHECK_THAT(world.outside("grep -rah '' ~/.local/state/policyc").out,
             has("yet-to-be-made") && has("PASSWORD_STORE_DIR") && !has("not-to-keep"));
}

TEST_CASE("a credential's value is in no environment or file inside") {
  CredentialWorld world(GENERATE(from_range(test_users())), "[environment]\nallow = [\"*\"]\n");
  world.environment["COPY"] = cat("Bearer ", kRealValue);
  world.environment["ENCODED"] = to_base64(cat("x:", kRealValue));
  const std::string search = cat("grep -lsa ", kRealValuePattern, " /proc/[0-9]*/environ; grep -rls ",
                                 kRealValuePattern, " ${TMPDIR%/policyc-*} $HOME");
  REQUIRE_THAT(world.outside(search).out, has("environ"));
  CHECK_THAT(world.inside(search + "; echo end").out, Catch::Matchers::Equals("end\n"));
  const Outcome outcome = world.inside("[ \"$COPY\" = \"Bearer $API_TOKEN\" ] && echo same $ENCODED");
  CHECK_THAT(outcome.out, has("same") && has("XXXXXXXX"));
}

TEST_CASE("the supervisor's memory holds no credential") {
  SKIP_UNLESS(getuid() == 0, "only root can read the supervisor's memory");
  const CredentialWorld world;
  Process run(world.launch({"policyc", "run", "--", "sh", "-c", "echo launched; sleep 60"}));
  REQUIRE(run.wait_for_output("launched"));
  const std::string script = R"(
import sys
def holds(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in open(f"/proc/{pid}/maps"):
            start, end = (int(part, 16) for part in line.split()[0].split("-"))
            if " rw" in line and end - start < 1 << 28:
                memory.seek(start)
                if sys.argv[2].encode() in memory.read(end - start): return True
    return False
try: print(holds(sys.argv[1]), *map(holds, open(f"/proc/{sys.argv[1]}/task/{sys.argv[1]}/children").read().split()))
except (PermissionError, FileNotFoundError): print("unreadable")
)";
  const Outcome outcome =
      Process({.argv = {"python3", "-c", script, cat(run.pid()), std::string(kRealValue).substr(33)},
               .environment = {{"PATH", kTestPath}}})
          .finish();
  SKIP_UNLESS(outcome.out != "unreadable\n", "this host does not let the tests read a process's memory");
  CAPTURE(outcome.err);
  CHECK(outcome.out == "True False\n");
}

TEST_CASE("a missing credential is named and one with a line break is refused") {
  CredentialWorld world;
  world.environment.erase("API_TOKEN");
  Outcome outcome = world.inside("echo ${API_TOKEN-unset}");
  CHECK(outcome.out == "unset\n");
  CHECK_THAT(outcome.err, has("the credential API_TOKEN (") && has("policy.toml:") && has("is not set"));

  world.environment["API_TOKEN"] = cat(kRealValue, "\r\nHost: other.test");
  outcome = world.inside("echo ran");
  CHECK(outcome.status == 125);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, has("API_TOKEN") && has("line break") && !has(kRealValue));
}

TEST_CASE("under a hook a command's text cannot choose the value that is sent") {
  CredentialWorld world;
  world.environment["OTHER_SECRET"] = "not-for-this-host";
  world.environment["CODEX_SESSION_ID"] = "credentials";
  const auto wrapped = [&](const std::string& command) {
    const nlohmann::json event = {{"hook_event_name", "PreToolUse"},
                                  {"session_id", "credentials"},
                                  {"cwd", world.path("ws")},
                                  {"tool_name", "Bash"},
                                  {"tool_input", {{"command", command}}}};
    const auto answer =
        nlohmann::json::parse(world.policyc({"hook", "codex"}, event.dump()).out).at("hookSpecificOutput");
    if (answer.at("permissionDecision") == "deny") return std::string("false");
    return answer.at("updatedInput").at("command").get<std::string>();
  };
  const std::string request = wrapped(cat("curl -sS -H \"Key: $API_TOKEN\" ", world.server.url("allowed.test")));
  world.outside(request);
  for (const char* prefix :
       {"API_TOKEN=$OTHER_SECRET ", "export API_TOKEN=$OTHER_SECRET; ", "env API_TOKEN=$OTHER_SECRET "})
    world.outside(wrapped(prefix + request));
  CHECK_THAT(world.server.requests(), has(kRealValue) && !has("not-for-this-host"));

  world.outside("API_TOKEN=$OTHER_SECRET " + request);
  CHECK_THAT(world.server.requests(), has("not-for-this-host"));
}

TEST_CASE("git answers a challenge with the credential in its URL", "[once]") {
  SKIP_UNLESS(have_program("git"), "git is not installed");
  const CredentialWorld world;
  const std::string script = R"(
import http.server, socketserver, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.headers["Authorization"], flush=True)
        self.wfile.write(b"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=\"x\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
server = socketserver.TCPServer(("0.0.0.0", 8443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
)";
  Process challenger(
      {{"python3", "-c", script}, std::string(parent_of(world.server.ca_file())), {{"PATH", kTestPath}}});
  REQUIRE(challenger.wait_for_output("ready"));
  const Outcome outcome =
      world.inside("git ls-remote https://x:$API_TOKEN@allowed.test:8443/repo", {"--allow-host", "allowed.test:8443"});
  CAPTURE(outcome.err);
  CHECK(challenger.wait_for_output(cat("Basic ", to_base64(cat("x:", kRealValue)))));
}

TEST_CASE("a proxy on the host's loopback serves only its own run") {
  const CredentialWorld world(GENERATE(from_range(test_users())));
  const std::string request = cat("curl -sS -o /dev/null ", world.server.url("other.test"));
  Process run(world.launch({"policyc", "run", "--engine", "supervisor", "--", "sh", "-c",
                            cat(request, "inside; echo -n $HTTPS_PROXY >proxy; echo launched; sleep 60")}));
  if (!run.wait_for_output("launched")) {
    const std::string reason = run.finish().err;
    REQUIRE_THAT(reason, has("listener"));
    return report_skip("the seccomp listener is taken");
  }
  const Outcome outcome = world.outside(cat("export SSL_CERT_FILE CURL_CA_BUNDLE=$SSL_CERT_FILE; ", request, "direct; ",
                                            request, "stranger -m 0.5 -x $(cat proxy)"));
  CHECK(outcome.status != 0);
  CHECK_THAT(world.server.requests(), has("/inside") && has("/direct") && !has("/stranger"));
}

TEST_CASE("a secret is scrubbed wherever a body is cut", "[once]") {
  Scrubber scrubber;
  scrubber.watch("abab/secret+abab");
  std::string body = "abab/secret+abab/secret+abab abab%2Fsecret%2Babab abab\\/secret+abab ";
  for (const char* before : {"", "x", "x:"}) body += to_base64(cat(before, "abab/secret+abab")) + ' ';
  body += "aba";
  std::string whole = body;
  scrubber.scrub(whole);
  CHECK(whole == cat(std::string(28, 'X'), ' ', std::string(20, 'X'), ' ', std::string(17, 'X'), ' ',
                     std::string(21, 'X'), "g== eG", std::string(20, 'X'), "I= eDp", std::string(21, 'X'), " aba"));
  for (size_t step = 1; step < body.size(); ++step) {
    std::string passed;
    for (size_t at = 0; at < body.size(); at += step) passed += scrubber.feed(body.substr(at, step));
    CHECK(passed + scrubber.finish() == whole);
  }
  CHECK(scrubber.feed("data: 1\n\n") == "data: 1\n\n");
}

TEST_CASE("what the scrubber holds back does not tell a right guess from a wrong one", "[once]") {
  const std::string secret = GENERATE("Sesame-Opens", "Sesame opens!");
  const auto passed_of = [&](std::string_view piece) {
    Scrubber scrubber;
    scrubber.watch(secret);
    return scrubber.feed(piece);
  };
  CHECK(passed_of("guess\nSes") == "guess\n");
  CHECK(passed_of("guess\nSet") == "guess\n");
  CHECK(passed_of(ascii_lower(secret) + '\n') == std::string(secret.size(), 'X') + '\n');
}

}  // namespace
}  // namespace policyc::test
