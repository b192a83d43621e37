#include "compiler/policy/path_rule_index.h"

#include "base/paths.h"
#include "tests/support/catch.h"

namespace policyc::test {

TEST_CASE("the index finds the rules that a look at each would find in the same order") {
  // "-" and "." sort before "/", and "0" after it.
  const std::vector<std::string> paths = {"/a/b",  "/a-b", "/",    "/a/b/c", "/a",  "/a.b/c", "/a0",
                                          "/a/bc", "/a/b", "/b/a", "/é",     "/ab", "/",      "/a/b-c/d"};
  PathRules rules;
  for (const std::string& path : paths) rules.push_back({PathEffect::kDenyWrite, PathPattern(path)});
  const PathRuleIndex index(rules);

  std::vector<std::string> questions = paths;
  questions.insert(questions.end(), {"/a/b/c/d", "/b", "/z", "/é/x", "pipe:[1]"});
  for (const std::string& path : questions) {
    for (const Bearing bearing : {Bearing::kAbove, Bearing::kBeneath, Bearing::kEither}) {
      std::vector<const PathRule*> expected;
      for (const PathRule& rule : rules) {
        if ((bearing != Bearing::kBeneath && is_within(path, rule.pattern.base())) ||
            (bearing != Bearing::kAbove && is_within(rule.pattern.base(), path))) {
          expected.push_back(&rule);
        }
      }
      std::vector<const PathRule*> found;
      for (const PathRule& rule : index.find(rules, bearing, path)) found.push_back(&rule);
      CAPTURE(path, bearing);
      CHECK(found == expected);
    }
  }
}

}  // namespace policyc::test
