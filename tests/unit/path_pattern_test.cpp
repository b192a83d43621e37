#include "compiler/policy/path_pattern.h"

#include "tests/support/catch.h"

namespace policyc::test {

TEST_CASE("a name matches stars, single characters and sets") {
  CHECK(name_matches("*.pem", ".hidden.pem"));
  CHECK(name_matches("a*b*c", "abbbc"));
  CHECK_FALSE(name_matches("a*b", "abc"));
  CHECK(name_matches("caf?", "café"));
  CHECK(name_matches("[a-cé]x", "éx"));
  CHECK_FALSE(name_matches("[!a-c]x", "bx"));
  CHECK(name_matches("[x", "[x"));
  CHECK(name_matches(escape_wildcards("[id]*?\\"), "[id]*?\\"));
  CHECK_FALSE(name_matches("*a*a*a*a*a*a*a*a*a*a*b", std::string(255, 'a')));
}

TEST_CASE("a path pattern covers what is beneath a match") {
  const PathPattern literal("/w", "a/./b/");
  CHECK(literal.base() == "/w/a/b");
  CHECK(literal.covers("/w/a/b/c"));
  CHECK_FALSE(literal.covers("/w/a/bc"));
  CHECK(PathPattern("/w", "a/**").covers("/w/a"));

  const PathPattern anywhere("/w", "**/.env");
  CHECK(anywhere.covers("/w/.env"));
  CHECK(anywhere.matched_length("/w/a/.env/x") == std::string("/w/a/.env").size());
  CHECK_FALSE(anywhere.covers("/w/.git/.env"));
  CHECK_FALSE(anywhere.covers("/other/.env"));
}

TEST_CASE("wildcard characters in a base are plain text") {
  CHECK(PathPattern("/w/[a]", "*").covers("/w/[a]/x"));
  CHECK_FALSE(PathPattern("/w/[a]", "*").covers("/w/a/x"));
}

TEST_CASE("a path pattern knows where it could still match") {
  const PathPattern pattern("/w", "a/*/secret");
  CHECK(pattern.reaches_beneath("/w"));
  CHECK(pattern.reaches_beneath("/w/a/x"));
  CHECK_FALSE(pattern.reaches_beneath("/w/a/x/y"));
  CHECK_FALSE(pattern.floats_beneath("/w/a"));
  CHECK(PathPattern("/w", "**/x").floats_beneath("/w/a"));

  CHECK(pattern.gains_by_move("/w/b", "/w/a/x"));
  CHECK_FALSE(pattern.gains_by_move("/w/a/y", "/w/a/x"));
  CHECK_FALSE(PathPattern("/w", "**/*.pem").gains_by_move("/w/a", "/w/b/c"));
}

TEST_CASE("an escaped dot is the same folder") { CHECK(PathPattern("/w", R"(\./a)").covers("/w/a")); }

TEST_CASE("a path that would silently match nothing is refused") {
  for (const char* text : {"", "~root/x", "$HOME/x", "!keep", "*/../x", "*.{pem,key}"}) {
    CAPTURE(text);
    CHECK(path_rule_problem(text));
  }
  for (const char* text : {".", "~", "~/a b", "../x", "**/é", "{x}"}) {
    CAPTURE(text);
    CHECK_FALSE(path_rule_problem(text));
  }
}

}  // namespace policyc::test
