#include "compiler/policy/command_policy.h"

#include "base/text.h"
#include "compiler/sources/policy_file.h"
#include "tests/support/catch.h"

using namespace policyc;
using namespace policyc::test;

namespace {

/// Words are parted by spaces, and `_` is a space inside one. `$x` is unknown and may split; `%x` is one unknown word.
Command sketched_command(std::string_view text) {
  Command command;
  for (const std::string_view part : split(text, ' ')) {
    Word word{std::string(part)};
    std::ranges::replace(word.text, '_', ' ');
    if (const size_t at = part.find_first_of("$%"); at != std::string_view::npos) {
      word = {word.text, Word::Kind::kUnknown, at, part[at] == '$'};
    }
    command.words.push_back(word);
  }
  return command;
}

std::string restriction_by(const Rule& rule, std::string_view command) {
  const Rules rules = {rule};
  const CommandMatch match = CommandRules(rules).restricting(sketched_command(command));
  if (match.rule == nullptr) return "no";
  return match.is_certain ? "yes" : "maybe";
}

bool is_granted_by(const Rule& rule, std::string_view command) {
  const Rules rules = {rule};
  return CommandRules(rules).granting(sketched_command(command)) != nullptr;
}

}  // namespace

TEST_CASE("a command pattern restricts more than it grants") {
  const auto [pattern, command, restricts, grants] = GENERATE(table<std::string, std::string, std::string, bool>({
      {"npm test", "npm test", "yes", true},
      {"npm test", "npm test x", "no", false},
      {" npm   test *", "npm test", "yes", true},
      {"npm test:*", "npm test x", "yes", true},
      {"npm test:*", "npm test:unit", "no", false},
      {"foo*", "foobar x", "yes", true},
      {"git * main", "git push origin main", "yes", true},
      {"git * main", "git main", "no", false},
      {"make * -j *", "make all -j", "no", false},
      {"a.c * (x)+", "a.c b (x)+", "yes", true},
      {"a * b.c", "a x bxc", "no", false},
      {"a * \xff", "a \n \xff", "yes", true},
      {"echo \\*", "echo *", "yes", true},
      {"echo \\*", "echo a", "no", false},
      {"git commit -m 'a b'", "git commit -m a_b", "yes", true},
      {"psql *DROP TABLE*", "psql -c DROP_TABLE_x", "yes", true},
      {"npm test *", "npm test_x", "yes", false},
      {"git push *", "/usr/bin/git push", "yes", false},
      {"git push *", "git push $x", "yes", true},
      {"git push *", "git $x", "maybe", false},
      {"git push *", "git pu%x origin", "maybe", false},
      {"git push *", "git lo$x", "no", false},
      {"git push *", "git log $x", "no", false},
      {"git push *", "rm $x", "no", false},
      {"git push --force *", "git push origin $x", "no", false},
      {"git push --force*", "git push %x", "maybe", false},
      {"git push * main", "git push origin %x", "maybe", false},
      {"git push * main", "git push $x dev", "no", false},
      {"rm -rf /", "rm %x", "no", false},
      {"rm -rf /", "rm -rf %x", "maybe", false},
      {"rm -rf /", "rm -rf build/%x", "no", false},
      {"rm -rf /", "rm -rf / $x", "maybe", false},
      {"* --force", "echo $x", "no", false},
  }));
  INFO(pattern << " against " << command);
  CHECK(restriction_by({.text = pattern}, command) == restricts);
  CHECK(is_granted_by({.text = pattern}, command) == grants);
}

TEST_CASE("a prefix rule compares whole words and knows a program by its name") {
  CommandPrefix prefix{{{"git"}, {"push", "pull"}}};
  const Rule rule{.text = "described", .prefix = std::make_shared<CommandPrefix>(prefix)};
  CHECK(restriction_by(rule, "./git pull x") == "yes");
  CHECK(restriction_by(rule, "git $x") == "maybe");
  CHECK(restriction_by(rule, "git pushy") == "no");
  CHECK(restriction_by(rule, "git") == "no");
  CHECK(is_granted_by(rule, "/opt/git push $x"));
  CHECK_FALSE(is_granted_by(rule, "./git push"));
  CHECK_FALSE(is_granted_by(rule, "git $x"));

  prefix.program_paths = {{"/usr/bin/git"}};
  const Rule limited{.prefix = std::make_shared<CommandPrefix>(prefix)};
  CHECK(is_granted_by(limited, "/usr/bin/git push"));
  CHECK_FALSE(is_granted_by(limited, "/opt/git push"));
}

TEST_CASE("a command rule keeps its reason and its line") {
  const PolicyFile file =
      read_policy_file("[commands]\ndeny = ['a',\n{ pattern = 'b *', reason = 'why' }]", "p", Layer::kUser);
  REQUIRE(file.entries.size() == 2);
  CHECK(file.entries[1].rule.text == "b *");
  CHECK(file.entries[1].rule.reason == "why");
  CHECK(file.entries[1].rule.origin.line == 3);
}

TEST_CASE("only the command keys that grant something widen") {
  const auto [line, widens] = GENERATE(table<std::string, bool>({{"default = 'allow'", true},
                                                                 {"default = 'ask'", false},
                                                                 {"escalate = true", true},
                                                                 {"escalate = false", false},
                                                                 {"allow = ['a']", true},
                                                                 {"outside = ['a']", true},
                                                                 {"ask = ['a']", false},
                                                                 {"deny = ['a']", false}}));
  CHECK(read_policy_file("commands." + line, "p", Layer::kUser).entries.at(0).widens() == widens);
}

TEST_CASE("a mistake in a command rule is named") {
  const auto [line, advice] = GENERATE(table<std::string, std::string>({
      {"default = 'deny'", R"(write "allow" or "ask")"},
      {"deny = [' ']", "cannot be empty"},
      {"deny = ['Bash(rm *)']", R"(write "rm *")"},
      {"deny = [{ reason = 'x' }]", "needs a pattern"},
      {"deny = [{ pattern = 'x', why = 'y' }]", "the keys here are pattern, reason"},
      {"deny = [{ pattern = 1 }]", "must be a string"},
  }));
  CHECK_THAT(read_policy_file("commands." + line, "p", Layer::kUser).problems.at(0).message, has(advice));
}
