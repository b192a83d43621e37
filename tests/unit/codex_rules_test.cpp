#include "compiler/sources/foreign/codex_rules.h"

#include <map>

#include "base/files.h"
#include "base/text.h"
#include "compiler/policy/command_policy.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

PolicyFile codex_rules_of(std::string_view text) { return read_codex_rules(text, "a.rules", Layer::kAgent); }

/// One line for each entry or problem.
std::string codex_rules_summary(std::string_view text) {
  const PolicyFile file = codex_rules_of(text);
  std::vector<std::string> lines;
  for (const Entry& entry : file.entries) lines.push_back(cat(entry.key->name, ' ', entry.rule.text));
  for (const Problem& problem : file.problems) lines.push_back(problem.str());
  return join(lines, "\n");
}

/// The decision in Codex's words.
std::string codex_rules_decision(std::string_view text, const Command& command) {
  const PolicyFile file = codex_rules_of(text);
  if (!file.problems.empty()) return "error";
  Settings settings;
  for (const Entry& entry : file.entries) entry.key->store(settings, entry.rule);
  if (CommandRules(settings.commands.deny).restricting(command).rule != nullptr) return "forbidden";
  if (CommandRules(settings.commands.ask).restricting(command).rule != nullptr) return "prompt";
  return CommandRules(settings.commands.allow).granting(command) != nullptr ? "allow" : "none";
}

TEST_CASE("codex rules give the decisions recorded from Codex or a documented stricter one") {
  const std::map<int, std::string> stricter_by_line = {
      {6, "none"},        // A relative path is not allowed by its name.
      {25, "prompt"},     // host_executable does not narrow a restriction.
      {29, "forbidden"},  // A rule for the path does not hide one for the name.
  };
  const Result<std::string> rows = read_file(source_path("tests/data/codex_verdicts.jsonl"), kMaxDocumentBytes);
  int line = 0;
  for (const std::string_view text : split(*rows, '\n')) {
    const Node row = parse_json(text, "verdicts");
    Command command;
    for (const Node& word : row.find("argv")->children) command.words.push_back({word.text});
    std::string expected = row.find("decision")->kind == Node::Kind::kNull ? "none" : row.find("decision")->text;
    if (stricter_by_line.contains(++line)) expected = stricter_by_line.at(line);
    // Sessions always match a path by its name, so a miss that was recorded with that switched off says nothing.
    const bool by_name = row.find("resolve_host_executables")->is_true();
    if (expected == "none" && !by_name && command.words[0].text.starts_with('/')) continue;
    CAPTURE(line, text);
    CHECK(codex_rules_decision(row.find("rules")->text, command) == expected);
  }
  CHECK(line == 53);
}

TEST_CASE("codex rules keep their words and reason and line") {
  const PolicyFile file = codex_rules_of(
      "\xEF\xBB\xBF# note\r\nprefix_rule(\r\n  ['git', ['push', 'a b']], 'prompt', justification = 'why',\r\n)\r\n");
  REQUIRE(file.entries.size() == 1);
  const Rule& rule = file.entries[0].rule;
  CHECK(rule.str() == R"(commands.ask = ["git (push|'a b') *"])");
  CHECK(rule.origin.str() == "a.rules:2");
  CHECK(rule.origin.layer == Layer::kAgent);
  CHECK(rule.reason == "why");
  CHECK(rule.prefix->words == std::vector<std::vector<std::string>>{{"git"}, {"push", "a b"}});
}

TEST_CASE("codex rules limit only the program that host_executable names") {
  const std::string text = "prefix_rule([['git', 'hg'], 'log'])\nhost_executable('git', ['/usr/../bin/git'])";
  CHECK(codex_rules_summary(text) == "commands.allow git log * (by name or as /bin/git)\ncommands.allow hg log *");
  CHECK(codex_rules_of(text).entries.at(0).rule.prefix->program_paths == std::vector<std::string>{"/bin/git"});
}

TEST_CASE("codex rules open a host for one protocol and close it for all") {
  CHECK(codex_rules_summary("for p in ['http', 'https', 'socks5_tcp', 'socks5_udp']:\n"
                            "  network_rule('Example.com', p, 'allow')\n"
                            "network_rule('[::1]:8080', 'http', 'allow')\n"
                            "for d in ['deny', 'forbidden', 'prompt']: network_rule('b.example:80', 'http', d)") ==
        "network.allow example.com:80\nnetwork.allow example.com:443\nnetwork.allow example.com\n"
        "network.allow [::1]:8080\nnetwork.deny b.example\nnetwork.deny b.example\nnetwork.deny b.example");
}

TEST_CASE("codex rules split an example as a shell does") {
  CHECK(codex_rules_summary(R"(prefix_rule(["a", "b c", ""], match = ["a 'b c' ''", '/bin/a b\\ c "" # it\'s'],
                                           not_match = ["a b c ''", ["a", "b c"]]))") == "commands.allow a 'b c' '' *");
}

TEST_CASE("codex rules with an error give its place and no entries") {
  const std::pair<std::string, std::string> cases[] = {
      {"prefix_rule(['a'], match = ['b'])", "does not match its example \"b\""},
      {"prefix_rule(['a'], not_match = [['a', 'b']])", "matches its not_match example \"a b\""},
      {"prefix_rule(['a'], match = ['/x/a']); host_executable('a', ['/y/a'])", "does not match"},
      {"prefix_rule(['a'], match = ['a \"'])", "not a whole command"},
      {"prefix_rule('a b')", "pattern must be a list"},
      {"prefix_rule(['a'], '\\x1b')", R"(but is "\u001)"},
      {"host_executable('a/b', [])", "no folder"},
      {"host_executable('a', ['bin/a'])", "not an absolute path"},
      {"network_rule('10.0.0.0/8', 'http', 'allow')", "one exact name"},
      {"load('a', 'b')", "\"load\" is not supported"},
      {"for i in range(30000): prefix_rule(['a'])", "more than 20000 rules"},
      {"for w in [['a' * 9999] * 999] * 999: prefix_rule(w)", "steps"},
      {"x = '\xFF'", "not UTF-8"},
  };
  for (const auto& [line, message] : cases) {
    const std::string summary = codex_rules_summary("prefix_rule(['ls'])\n" + line);
    CAPTURE(summary);
    CHECK(summary.starts_with("a.rules:2:"));
    CHECK_THAT(summary, has(message));
  }
}

TEST_CASE("codex rules from real projects load") {
  const std::string name = GENERATE("codex-rules-1.rules", "codex-rules-2.rules");
  const Result<std::string> text = read_file(shared_path("cases/settings/" + name), kMaxDocumentBytes);
  SKIP_UNLESS(text, "the shared cases are absent");
  const auto lines = split(*text, '\n');
  const size_t calls = std::ranges::count_if(lines, [](auto line) { return line.starts_with("prefix_rule("); });
  CHECK(codex_rules_of(*text).problems.empty());
  CHECK(codex_rules_of(*text).entries.size() == calls);
}

}  // namespace
}  // namespace policyc::test
