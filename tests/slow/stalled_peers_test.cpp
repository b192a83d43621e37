// The proxy's time limits, which take half a minute to reach.
#include <sys/socket.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

TEST_CASE("the proxy gives up on a stalled client and on a silent company proxy") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  World world;
  const TestHosts hosts;
  const UniqueFd silent = bound_socket(SOCK_STREAM, "127.0.0.1");
  world.environment["HTTPS_PROXY"] = cat("127.0.0.1:", port_of(silent));
  const Outcome outcome = world.inside(R"(
    curl -sS -m 50 https://allowed.test/ &
    exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}
    printf 'GET http://allo' >&3
    timeout 50 cat <&3
    [ $? = 124 ] || echo dropped
    wait)",
                                       {"--allow-host", "allowed.test"});
  CHECK(outcome.out == "dropped\n");
  CHECK_THAT(outcome.err, has("in HTTPS_PROXY did not answer in time for allowed.test:443") && has("502"));
}

TEST_CASE("the proxy gives up on a TLS handshake that the client or the server leaves unfinished") {
  SKIP_UNLESS(have_program("curl"), "curl is not installed");
  World world;
  const TestHosts hosts;
  const UniqueFd silent = bound_socket(SOCK_STREAM, "0.0.0.0");
  world.environment["PORT"] = cat(port_of(silent));
  const std::string policy = world.write(
      "rules.toml", cat("network.allow = ['allowed.test:", port_of(silent), "']\nextends = ['preset:read-only']\n"));
  const Outcome outcome = world.inside(R"(
    curl -sS -m 50 https://allowed.test:$PORT/ >answer &
    exec 3<>/dev/tcp/allowed.test/$PORT
    printf '\x16\x03\x01\x02' >&3
    timeout 50 cat <&3
    [ $? = 124 ] || echo dropped
    wait; cat answer)",
                                       {"--policy", policy});
  CHECK_THAT(outcome.out, has("dropped\n") && has("it did not finish the handshake"));
  CHECK_THAT(outcome.err, has("it sent no request in time"));
}

}  // namespace
}  // namespace policyc::test
