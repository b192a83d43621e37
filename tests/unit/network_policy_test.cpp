#include "compiler/policy/network_policy.h"

#include "compiler/targets/proxy_table.h"
#include "tests/support/catch.h"
#include "tests/support/network_samples.h"

namespace policyc::test {
namespace {

using namespace std::string_literals;
using TextPair = std::pair<std::string, std::string>;

Verdict dial_verdict(const NetworkPolicy& policy, std::string_view target, std::string_view address) {
  const Address own[] = {Address::v4(10, 1, 0, 7)};
  return policy.dial(Endpoint::parse(target).value(), Address::parse(address).value(), own);
}

TEST_CASE("every spelling of a host has one normal form") {
  for (const auto& [text, normal] : std::vector<TextPair>{
           {"ExAmple.COM.", "example.com"},
           {"Bücher.example", "xn--bcher-kva.example"},
           {"example。com", "example.com"},
           {"_srv.a-b.example", "_srv.a-b.example"},
           {"0x7f.1", "127.0.0.1"},
           {"2130706433", "127.0.0.1"},
           {"0177.0.0.1.", "127.0.0.1"},
           {"１２７.０.０.１", "127.0.0.1"},
           {"[::FFFF:7f00:1]", "127.0.0.1"},
           {"64:ff9b::a9fe:a9fe", "169.254.169.254"},
           {"2002:a00:1::5", "10.0.0.1"},
           {"[0:0::1]", "::1"},
       }) {
    CAPTURE(text);
    CHECK(Host::parse(text).value().str() == normal);
  }
}

TEST_CASE("what is not a host is refused even when everything is allowed") {
  for (const std::string& text : {""s,
                                  "."s,
                                  "a..b"s,
                                  "a.b.."s,
                                  "a.test\0.b.test"s,
                                  "a%2eb"s,
                                  "fe80::1%eth0"s,
                                  "a b"s,
                                  "u@a.test"s,
                                  "a/b"s,
                                  "1.2.3.4.5"s,
                                  "a.0x1"s,
                                  "4294967296"s,
                                  "[a.test]"s,
                                  "\xff.test"s,
                                  "a.test:0"s,
                                  "a.test:65536"s,
                                  "a.test:"s,
                                  "a／b.test"s,
                                  std::string(64, 'a') + ".test"}) {
    CAPTURE(text);
    CHECK_FALSE(network_policy({"*"}).host(text).allowed());
  }
}

TEST_CASE("a wrong host rule says what to write") {
  for (const auto& [text, advice] : std::vector<TextPair>{
           {"https://example.com/path", R"(write "example.com")"},
           {"git@example.com", R"(write "example.com")"},
           {"example.com:8080/x", R"(write "example.com:8080")"},
           {".example.com", R"(write "*.example.com")"},
           {"api-*.example.com", "whole first label"},
           {"10.1.2.3/16", R"(write "10.1.0.0/16")"},
           {"10.0.0.0/33", "from 0 to 32"},
           {"10.0.0.0/", "from 0 to 32"},
           {"010.0.0.1", R"(write "8.0.0.1")"},
           {"example.com:80-90", "one number"},
           {"", "not a host"},
       }) {
    CHECK_THAT(host_rule_problem(text).value_or(text), has(advice));
  }
  for (const char* text : {"*", "*:443", "a.test:*", "::1", "[::1]:80", "fd00::/8", "[fd00::/8]:80", "10.0.0.0/8:80"}) {
    CHECK(host_rule_problem(text).value_or("") == "");
  }
}

TEST_CASE("host rules match names and ports and ranges and a deny wins") {
  const NetworkPolicy policy = network_policy({"a.test", "*.b.test:443", "10.1.0.0/17", "localhost:5432", "fd00::/8"},
                                              {"no.b.test", "a.test:22", "10.1.9.9"});
  for (const char* host : {"a.test", "A.test.:80", "x.y.b.test:443", "x.b.test", "10.1.127.1:1", "localhost:5432",
                           "127.0.0.1:5432", "[::1]:5432", "localhost", "[fd00::1]:80"}) {
    CAPTURE(host);
    CHECK(policy.host(host).allowed());
  }
  for (const char* host : {"x.a.test", "a.test:22", "b.test:443", "xb.test:443", "x.b.test:80", "no.b.test:443",
                           "no.b.test", "10.1.128.1", "10.1.9.9", "localhost:5433", "127.0.0.2:5432"}) {
    CAPTURE(host);
    CHECK_FALSE(policy.host(host).allowed());
  }
  CHECK(policy.host("no.b.test").rule == R"(network.deny = ["no.b.test"])");
  CHECK(policy.host("no.b.test").source == "p.toml:3");
  CHECK_FALSE(network_policy({"a.test:22"}, {"*:22"}).host("a.test").allowed());
  CHECK_FALSE(network_policy({"::/0"}).host("192.0.2.1").allowed());
}

TEST_CASE("the remedy for a host is the narrowest line") {
  const NetworkPolicy nothing;
  CHECK(nothing.host("A.test:443").remedy == R"(network.allow = ["a.test:443"])");
  CHECK(nothing.host("127.0.0.1:80").remedy == R"(network.allow = ["localhost:80"])");
  CHECK(nothing.host("[2001:db8::1]:80").remedy == R"(network.allow = ["[2001:db8::1]:80"])");
}

TEST_CASE("a guarded address is reached only when it is listed itself") {
  const NetworkPolicy broad = network_policy({"*", "a.test", "0.0.0.0/0", "::/0", "10.1.0.0/16"});
  for (const std::string address : {"127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "::", "169.254.169.254", "169.254.1.1",
                                    "fe80::1", "224.0.0.1", "ff02::1", "100.100.100.200", "fd00:ec2::254",
                                    "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:a9fe:a9fe::", "10.1.0.7"}) {
    CAPTURE(address);
    CHECK_THAT(dial_verdict(broad, "a.test:80", address).rule, has("must be listed itself"));
    CHECK(dial_verdict(network_policy({"a.test", address}), "a.test:80", address).allowed());
  }
  CHECK_FALSE(broad.host("localhost:80").allowed());
  CHECK(network_policy({"127.0.0.0/8"}).host("127.9.9.9:80").allowed());
  CHECK_FALSE(network_policy({"169.254.0.0/16"}).host("169.254.169.254:80").allowed());
  CHECK_FALSE(dial_verdict(network_policy({"a.test", "localhost:81"}), "a.test:80", "127.0.0.1").allowed());
}

TEST_CASE("a name that resolves to a cloud's IPv6 metadata address is not dialled") {
  const std::string address = GENERATE("fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:a9fe:a9fe::1", "fd00:42::42");
  CHECK_THAT(dial_verdict(network_policy({"a.test", "fc00::/7"}), "a.test:80", address).rule, has("metadata"));
}

TEST_CASE("a deny of loopback covers the other addresses that lead there") {
  const std::vector<std::string> allow = {"a.test", "127.0.0.0/8", "0.0.0.0", "::"};
  const NetworkPolicy by_name = network_policy(allow, {"localhost:22"});
  for (const std::string host : {"127.0.0.2", "127.255.0.1", "0.0.0.0", "[::]", "[::ffff:127.0.0.2]"}) {
    CAPTURE(host);
    CHECK(by_name.host(host + ":22").rule == R"(network.deny = ["localhost:22"])");
    CHECK(by_name.host(host + ":23").allowed());
  }
  CHECK_FALSE(dial_verdict(by_name, "a.test:22", "127.0.1.1").allowed());

  const NetworkPolicy by_address = network_policy(allow, {"127.0.0.1:22", "[::1]:23"});
  for (const char* host : {"0.0.0.0:22", "[::]:23"}) CHECK_FALSE(by_address.host(host).allowed());
  for (const char* host : {"127.0.0.2:22", "0.0.0.0:23", "[::]:22"}) CHECK(by_address.host(host).allowed());
}

TEST_CASE("a listed name may resolve to a private address but a bare star may not") {
  CHECK(dial_verdict(network_policy({"*.corp.test"}), "mirror.corp.test:443", "10.2.0.1").allowed());
  CHECK(dial_verdict(network_policy({"*"}), "a.test:443", "192.0.2.1").allowed());
  CHECK(dial_verdict(network_policy({"*", "10.0.0.0/8"}), "a.test:443", "10.2.0.1").allowed());
  CHECK(dial_verdict(network_policy({"*"}), "a.test:443", "10.2.0.1").remedy == R"(network.allow = ["a.test:443"])");
}

TEST_CASE("a denied range applies to resolved addresses and an allowed one opens no name") {
  CHECK_FALSE(dial_verdict(network_policy({"a.test"}, {"10.0.0.0/8"}), "a.test:80", "64:ff9b::a02:1").allowed());
  CHECK_FALSE(dial_verdict(network_policy({"10.0.0.0/8"}), "a.test:80", "10.2.0.1").allowed());
}

TEST_CASE("the proxy table lists each rule in its normal form with its source") {
  const std::string table = proxy_table_json(network_policy({"*.B.test:443"}, {"10.0.0.0/8"}));
  CHECK_THAT(table, has(R"("version": 1)"));
  CHECK_THAT(table, has(R"({"match": "subdomains", "name": "b.test", "port": 443, "source": "p.toml:2"})"));
  CHECK_THAT(table, has(R"({"match": "range", "range": "10.0.0.0/8", "port": null, "source": "p.toml:3"})"));
}

}  // namespace
}  // namespace policyc::test
