// Command rules, as `policyc explain command` reports them.
#include <algorithm>

#include "tests/support/catch.h"
#include "tests/support/json_lines.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

/// Claude Code runs these unasked.
constexpr std::string_view kAskedAlthoughClaudeAllows[] = {"baz \"unterminated"};
constexpr std::string_view kDeniedAlthoughClaudeAllows[] = {
    "find . -exec foo {} \\;", "bash -c foo", "sh -c 'foo x'", "eval foo", "git -C . push", "baz > ../out.txt"};

std::string claude_settings_of(const Node& permissions) {
  std::vector<std::string> lists;
  for (const Node& list : permissions.children) {
    std::vector<std::string> rules;
    for (const Node& rule : list.children) rules.push_back(in_quotes(rule.text));
    lists.push_back(cat(in_quotes(list.key), ": [", join(rules, ", "), ']'));
  }
  return cat(R"({"permissions": {)", join(lists, ", "), "}}");
}

}  // namespace

TEST_CASE("explain command gives the decision and the rule and every argv") {
  const World world;
  world.write("ws/policyc.toml", "[commands]\ndeny = ['rm *']");
  const Outcome json = world.policyc({"explain", "--json", "command", "echo 'a b' | xargs rm -f"});
  CHECK_THAT(json.out, has(R"("decision": "deny")") && has("policyc.toml:2") &&
                           has(R"("commands": [["echo", "a b"], )") && has(R"(["rm", "-f")"));
  CHECK_THAT(world.policyc({"explain", "command", "ls -l"}).out, has("allow: command ls -l") && has("runs: ls -l"));
}

TEST_CASE("we deny what Claude Code denies and allow what it allows") {
  const World world;
  for (const char* file : {"ws/a.txt", "ws/.env", "ws/sub/b.txt", "outside.txt"}) world.write(file, "x");
  const std::string asking = world.write("outside/ask.toml", "commands.default = 'ask'");
  const std::vector<Node> rows = read_json_lines(source_path("tests/data/claude_verdicts.jsonl"));
  REQUIRE(rows.size() == 165);
  for (const Node& row : rows) {
    const std::string& command = row.find("command")->text;
    std::string expected = row.find("verdict")->text;
    if (expected == "ask") continue;
    const std::string settings = claude_settings_of(*row.find("permissions"));
    if (std::ranges::count(kAskedAlthoughClaudeAllows, command) > 0) expected = "ask";
    if (std::ranges::count(kDeniedAlthoughClaudeAllows, command) > 0) expected = "deny";
    // Asking by default, as Claude Code does, leaves an allow no other source than a rule or the read-only table.
    const Outcome outcome =
        world.policyc({"explain", "--json", "--policy", world.write("outside/settings.json", settings), "--policy",
                       asking, "command", command});
    INFO(settings << '\n' << command << '\n' << outcome.err);
    CHECK_THAT(outcome.out, has(cat(R"({"decision": ")", expected, '"')));
  }
}

}  // namespace policyc::test
