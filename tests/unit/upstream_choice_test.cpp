#include "runtime/proxy/upstream_choice.h"

#include "base/error.h"
#include "tests/support/catch.h"

namespace policyc::test {
namespace {

std::string chosen_upstream(const Environment& environment, std::string_view target, bool is_plain_http = false) {
  const auto upstream = choose_upstream(environment, Endpoint::parse(target).value(), is_plain_http);
  return upstream ? upstream->endpoint.str() : "direct";
}

TEST_CASE("a protocol's proxy variable comes before ALL_PROXY, and lower case before upper") {
  Environment given = {{"https_proxy", "a:1"}, {"HTTPS_PROXY", "http://b/"}, {"ALL_PROXY", "HTTP://[fd00::1]:3"}};
  CHECK(chosen_upstream(given, "x.test:443") == "a:1");
  CHECK(chosen_upstream(given, "x.test:80", true) == "[fd00::1]:3");
  given["https_proxy"] = "";
  CHECK(chosen_upstream(given, "x.test:443") == "b:80");
  CHECK(chosen_upstream({{"HTTP_PROXY", "a:1"}}, "x.test:443") == "direct");
  for (const char* bad : {"http://", "a:0", "a b", "http://a:1/proxy.pac", "https://a:1", "http://user:word"}) {
    CHECK_THROWS_AS(chosen_upstream({{"ALL_PROXY", bad}}, "x.test:443"), Error);
  }
}

TEST_CASE("a proxy's user and password are percent-decoded") {
  const Endpoint target = Endpoint::parse("x.test:443").value();
  for (const char* url : {"http://a%5Cb:p%40%2F@h:1", "a\\b:p@/@h:1"}) {
    CHECK(choose_upstream({{"ALL_PROXY", url}}, target, false).value().token == "YVxiOnBALw==");
  }
}

TEST_CASE("NO_PROXY matches suffixes, ports, addresses and ranges") {
  const Environment given = {
      {"ALL_PROXY", "p:1"},
      {"NO_PROXY", "A.test, .b.test *.c.test,d.test:8,10.0.0.0/8,fd00::/8,192.0.2.7,1.0.0.0/99,<x>"}};
  for (const char* target : {"a.test:1", "x.a.test:1", "b.test:1", "x.b.test:1", "x.c.test:1", "d.test:8", "10.9.9.9:1",
                             "[fd00::5]:1", "192.0.2.7:1"}) {
    CHECK(chosen_upstream(given, target) == "direct");
  }
  for (const char* target : {"xa.test:1", "a.test.x:1", "d.test:9", "11.0.0.1:1", "192.0.2.70:1", "1.0.0.0:1"}) {
    CHECK(chosen_upstream(given, target) == "p:1");
  }
  CHECK(chosen_upstream({{"ALL_PROXY", "socks5://p"}, {"no_proxy", "*"}}, "a.test:1") == "direct");
}

}  // namespace
}  // namespace policyc::test
