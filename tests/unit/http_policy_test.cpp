#include "compiler/policy/http_policy.h"

#include "base/text.h"
#include "compiler/sources/policy_file.h"
#include "tests/support/catch.h"

using namespace policyc;
using namespace policyc::test;

namespace {

HttpPolicy http_policy_of(const std::string& text) {
  const PolicyFile file = read_policy_file(text, "p.toml", Layer::kUser);
  REQUIRE(file.problems.empty());
  Settings settings;
  for (const Entry& entry : file.entries) entry.key->store(settings, entry.rule);
  return HttpPolicy(settings.network);
}

bool accepts_request(const HttpPolicy& policy, std::string_view host, std::string_view method, std::string_view path) {
  return policy.request(Endpoint::parse(host, 443).value(), method, RequestPath::parse(path).value()).allowed();
}

}  // namespace

TEST_CASE("a request's path has one normal form") {
  const auto [given, normal] = GENERATE(table<std::string, std::string>({
      {"/", "/"},
      {"/a/b/", "/a/b/"},
      {"//a///b", "/a/b"},
      {"/a/./b/../c", "/a/c"},
      {"/a/%2e%2E/b", "/b"},
      {"/../../a", "/a"},
      {"/a/..", "/"},
      {"/%61%7e%2f%c3%a9", "/a~%2F%C3%A9"},
      {"/\xc3\xa9", "/%C3%A9"},
      {"/a/../b?x=/../%zz", "/b?x=/../%zz"},
      {"/compare/a...b/...", "/compare/a...b/..."},
  }));
  CHECK(RequestPath::parse(given).value().target() == normal);
  CHECK(RequestPath::parse(normal).value().target() == normal);
}

TEST_CASE("a path that servers read differently is refused") {
  const std::string path = GENERATE("", "*", "a", "/a/..%2fb", "/a/%2e%2e%5cb", "/a/..;x/b", "/a/%252e%252e/b", "/a\\b",
                                    "/a%00", "/a%0d%0a", "/a%", "/a%g1", "/a#b", "/a b", "/a/..%20/b", "/%2525252541");
  CHECK_FALSE(RequestPath::parse(path));
}

TEST_CASE("a path pattern matches under every reading of the path") {
  const auto [pattern, path, expected] = GENERATE(table<std::string, std::string, bool>({
      {"/repos/acme/**", "/repos/acme", true},
      {"/repos/acme/**", "/repos/acme/a/b?c", true},
      {"/repos/acme/**", "/repos/acme-evil/a", false},
      {"/repos/acme/**", "/repos/acme/../evil", false},
      {"/repos/acme/**", "/repos/ACME/a", false},
      {"/*/*.git/info/refs", "/a/b.git/info/refs", true},
      {"/*/info", "/a/b/info", false},
      {"/*/info", "/a%2Fb/info", false},
      {"/**/info", "/a%2Fb/info", true},
      {"/**/info", "/upload%3F/info", false},
      {"/*.txt", "/upload;.txt", false},
      {"/@scope%2f*", "/@scope%2Fname", true},
      {"/user", "/user/keys", false},
  }));
  CAPTURE(pattern, path);
  CHECK_FALSE(request_pattern_problem(pattern));
  CHECK(RequestPath::parse(path).value().matches(pattern) == expected);
}

TEST_CASE("a host with http rules accepts only the requests that match one") {
  const HttpPolicy policy = http_policy_of(R"(
    [[network.http]]
    host = "api.test:443"
    methods = ["GET"]
    paths = ["/repos/**"]
    [[network.http]]
    host = "api.test"
    paths = ["/search"]
    [[network.http]]
    host = "localhost:8080"
    methods = ["GET"])");
  CHECK(accepts_request(policy, "api.test", "GET", "/repos/a"));
  CHECK(accepts_request(policy, "api.test", "POST", "/search"));
  CHECK_FALSE(accepts_request(policy, "api.test", "POST", "/repos/a"));
  CHECK_FALSE(accepts_request(policy, "api.test", "get", "/repos/a"));
  CHECK_FALSE(accepts_request(policy, "api.test:80", "GET", "/repos/a"));
  CHECK_FALSE(accepts_request(policy, "127.0.0.1:8080", "PUT", "/"));
  CHECK(accepts_request(policy, "localhost:8081", "PUT", "/"));
  CHECK_FALSE(policy.inspects(Endpoint::parse("other.test:443").value()));

  const Verdict verdict =
      policy.request(Endpoint::parse("api.test:443").value(), "PUT", RequestPath::parse("/a?b").value());
  CHECK(verdict.source == "p.toml:6");
  CHECK(accepts_request(http_policy_of(verdict.remedy), "api.test", "PUT", "/a"));
}

TEST_CASE("a credential goes only to its hosts") {
  const HttpPolicy policy = http_policy_of("[[credential]]\nenv = 'TOKEN'\nhosts = ['*.api.test:443']");
  CHECK(policy.inspects(Endpoint::parse("a.api.test:443").value()));
  CHECK_FALSE(policy.inspects(Endpoint::parse("a.api.test:8443").value()));
  CHECK_FALSE(policy.inspects(Endpoint::parse("api.test:443").value()));
}

TEST_CASE("a bad http rule or credential is an error with its line") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"[[network.http]]\nhost = 'a.test'\nmethod = ['GET']",
       R"(:3:1: unknown key "network.http.method"; did you mean)"},
      {"[[network.http]]\nmethods = ['GET']", R"(needs the key "host")"},
      {"[[network.http]]\nhost = 'a.test'\nmethods = []", "cannot be empty"},
      {"[[network.http]]\nhost = 'a.test'\nmethods = ['get']", "in capitals"},
      {"[[network.http]]\nhost = 'a.test'\npaths = ['/a/../b']", ":3:"},
      {"[[network.http]]\nhost = 'a.test'\npaths = ['/a**']", "whole segments"},
      {"[network.http]\nhost = 'a.test'", "such as [[network.http]]"},
      {"[[credential]]\nenv = 'T'\nhosts = ['*']", "hosts that are named"},
      {"[[credential]]\nenv = 'T*'\nhosts = ['a.test']", "without wildcards"},
  }));
  const PolicyFile file = read_policy_file(text, "p.toml", Layer::kUser);
  REQUIRE(file.problems.size() == 1);
  CHECK_THAT(file.problems.front().str(), has(message));
  CHECK(file.entries.empty());
}
