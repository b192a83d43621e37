// Real clients trust the run's authority with no set-up, and still trust what they did before.
#include <csignal>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/test_server.h"
#include "tests/support/tls_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kCountTrustFolders = "ls $TMPDIR/policyc-*/ | grep -c trust-";

/// Requests to allowed.test are read, and those to other.test are tunnelled.
struct TrustWorld : World {
  explicit TrustWorld(uid_t user = ordinary_user()) : World(user) {
    environment["SSL_CERT_FILE"] = server.ca_file();
    write("outside/policy.toml",
          cat("version = 1\n[network]\nallow = [\"", server.at("allowed.test"), "\", \"", server.at("other.test"),
              "\"]\n[[network.http]]\nhost = \"allowed.test\"\nmethods = [\"GET\"]\n"
              "paths = [\"/\", \"/by-*/**\", \"/pip/**\", \"/npm/**\", \"/one\"]\n"));
  }

  Outcome ruled(const std::string& script) const { return inside(script, {"--policy", path("outside/policy.toml")}); }

  TestHosts hosts;
  TlsServer server;
};

TEST_CASE("clients verify an inspected host and a tunnelled one with no set-up, and are held to the rules") {
  TrustWorld world;
  world.environment["NODE_EXTRA_CA_CERTS"] = world.server.ca_file();
  const std::pair<const char*, const char*> clients[] = {
      {"curl", "curl -fsS $url"},
      {"git", "git ls-remote $url"},
      {"python3",
       "python3 -c 'import ssl, sys, urllib.request as u; c = ssl.create_default_context()\n"
       "c.verify_flags |= ssl.VERIFY_X509_STRICT; u.urlopen(sys.argv[1], context=c).read()' $url"},
      {"node", "node -e 'require(\"https\").get(process.argv[1], r => console.error(r.resume().statusCode))' $url"},
  };
  for (const auto& [program, command] : clients) {
    SKIP_UNLESS(have_program(program), cat(program, " is not installed"));
    const Outcome outcome =
        world.ruled(cat("for host in allowed other; do url=https://$host.test:", world.server.port(), "/by-", program,
                        "-$host; ", command, "; done; url=", world.server.url("allowed.test", "/shut; "), command));
    CAPTURE(program, outcome.err);
    CHECK_THAT(world.server.requests(), has(cat("/by-", program, "-allowed")) && has(cat("/by-", program, "-other")));
    CHECK_THAT(outcome.err, has("denied request GET " + world.server.url("allowed.test", "/shut")));
    CHECK_THAT(world.server.requests(), !has("/shut"));
  }
  CHECK_THAT(world.ruled(cat("curl -sv ", world.server.url("allowed.test"))).err, has("policyc sandbox authority"));
}

TEST_CASE("pip and npm verify an inspected host with no set-up", "[once]") {
  const TrustWorld world;
  SKIP_UNLESS(have_program("npm") && world.outside("python3 -c 'import pip'").status == 0,
              "npm or pip is not installed");
  const Outcome outcome = world.ruled(cat(
      "python3 -m pip download --retries 0 --disable-pip-version-check -i ", world.server.url("allowed.test", "/pip"),
      " nothing; npm view --fetch-retries 0 --registry ", world.server.url("allowed.test", "/npm/"), " nothing"));
  CAPTURE(outcome.err);
  CHECK_THAT(world.server.requests(), has("GET /pip/nothing") && has("GET /npm/nothing"));
}

TEST_CASE("the JVM verifies an inspected host and a tunnelled one with no set-up, and is held to the rules", "[once]") {
  SKIP_UNLESS(have_program("java") && have_program("javac"), "no JDK is installed");
  const TrustWorld world;
  world.write("ws/Get.java",
              "class Get { public static void main(String[] urls) throws Exception {\n"
              "  for (String url : urls) new java.net.URL(url).openStream().read(); } }\n");
  const Outcome outcome =
      world.ruled(cat("java -Xshare:auto -XX:TieredStopAtLevel=1 Get.java ", world.server.url("allowed.test", "/one "),
                      world.server.url("other.test", "/two "), world.server.url("allowed.test", "/shut")));
  CAPTURE(outcome.err);
  CHECK_THAT(outcome.err, has("HTTP response code: 403"));
  CHECK_THAT(world.server.requests(), has("GET /one") && has("GET /two") && !has("/shut"));
}

TEST_CASE("the trust files hold only certificates and no command can change them") {
  TrustWorld world(GENERATE(from_range(test_users())));
  world.environment["CURL_CA_BUNDLE"] =
      world.write("outside/mixed.pem", "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n");
  const Outcome outcome = world.ruled(
      "f=$CURL_CA_BUNDLE; d=${f%/*}; grep -q 'BEGIN CERT' $f && echo readable; grep -l 'PRIVATE KEY' $d/*\n"
      "chmod 600 $f && echo chmod; echo >>$f && echo write; rm -f $f && echo rm; touch $d/new && echo new\n"
      "mv $d $d.old && echo mv");
  CHECK(outcome.out == "readable\n");
  CHECK(world.outside(kCountTrustFolders).out == "0\n");
}

TEST_CASE("the trust files of a killed run are swept and those of a live one stay") {
  const TrustWorld world;
  Process first(world.launch(
      {"policyc", "run", "--policy", world.path("outside/policy.toml"), "--", "sh", "-c", "echo launched; sleep 60"}));
  REQUIRE(first.wait_for_output("launched"));
  REQUIRE(world.ruled("true").status == 0);
  CHECK_THAT(world.outside("cd ../outside; policyc clean").out, !has("trust-"));
  CHECK(world.outside(kCountTrustFolders).out == "1\n");
  kill(first.pid(), SIGKILL);
  first.finish();
  REQUIRE(world.outside("flock $TMPDIR/policyc-*/trust-* true").status == 0);  // Until its supervisor has gone too.
  const bool by_clean = GENERATE(false, true);
  REQUIRE((by_clean ? world.policyc({"clean"}) : world.ruled("true")).status == 0);
  CHECK(world.outside(kCountTrustFolders).out == "0\n");
}

TEST_CASE("OpenSSL is initialised only for a policy with request rules or credentials", "[once]") {
  SKIP_UNLESS(have_program("gdb"), "gdb is not installed");
  const TrustWorld world;
  const auto debug = [&](const std::string& flags) {
    return world
        .outside(cat("gdb -nx -batch --readnever -ex 'break OPENSSL_init_crypto' -ex run --args policyc run "
                     "--engine supervisor ",
                     flags, " -- curl -fsS ", world.server.url("other.test"), " 2>&1"))
        .out;
  };
  const std::string with_rules = debug("--policy ../outside/policy.toml");
  SKIP_UNLESS(with_rules.find("not defined") == std::string::npos, "the executable has no symbols");
  CHECK_THAT(with_rules, has("Breakpoint 1, "));
  CHECK_THAT(debug("--allow-host other.test"), has("GET /") && has("exited normally") && !has("Breakpoint 1, "));
}

}  // namespace
}  // namespace policyc::test
