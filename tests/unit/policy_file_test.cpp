#include "compiler/sources/policy_file.h"

#include "base/files.h"
#include "base/text.h"
#include "compiler/sources/built_in.h"
#include "compiler/sources/schema.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

using namespace policyc;
using namespace policyc::test;

namespace {

std::string without_markup(std::string text) {
  for (size_t at = 0; (at = text.find("](")) != std::string::npos;) text.erase(at, text.find(')', at) + 1 - at);
  std::erase_if(text, [](char letter) { return letter == '`' || letter == '['; });
  return text;
}

}  // namespace

TEST_CASE("a mistake in a policy is named with what to write instead") {
  const auto [text, advice] = GENERATE(table<std::string, std::string>({
      {"[filesystem]\ndeny_raed = []",
       R"(p:2:1: unknown key "filesystem.deny_raed"; did you mean "filesystem.deny_read"?)"},
      {R"({"filesystem": {"allowWrite": []}})", R"(did you mean "filesystem.allow_write"?)"},
      {"[env]", R"(did you mean "environment"?)"},
      {"deny_read = []", R"(did you mean "filesystem.deny_read"?)"},
      {"[network]\nextends = []", "to the top of the file"},
      {"[network]\nbananas = 1", "the keys here are allow, deny"},
      {R"({"network.allow": []})", R"(inside the table "network")"},
      {"network.allow = 'example.com'", R"(such as ["example.com"])"},
      {"network.allow = [443]", "must be a string"},
      {"network.allow = ['https://example.com']", R"(network.allow: "https://example.com": )"},
      {"network = []", "must be a table"},
      {"filesystem.read_only = 'yes'", "true or false"},
      {"filesystem.deny_read = ['$HOME/x']", "variables are not expanded"},
      {"syscalls.deny = ['ptrase']", R"(syscalls.deny: "ptrase": )"},
      {"environment.set = { PORT = 80 }", "in quotes"},
      {"environment.set = { 'A=B' = 'c' }", "cannot hold"},
      {"environment.deny = ['$TOKEN']", "without"},
      {"filesystem.deny_read = ['keys ']", "a space at its start or end"},
      {"filesystem.deny_read = ['my\u00A0keys']", "a no-break space"},
      {R"(filesystem.deny_read = ["keys\new"])", "a control character"},
      {"version = 2", "reads version 1"},
      {"extends = ['node']", R"(write "preset:node")"},
      {"extends = ['preset:../defaults']", "choose from c++, github"},
      {"extends = ['/etc/passwd']", ".toml or .json"},
      {"lock = ['network']", "valid only in /etc/policyc/policy.toml"},
      {"[[test]]\nexpect = 'deny'", "exactly one of the keys read, write"},
      {"[[test]]\nread = 'a'\nwrite = 'a'\nexpect = 'deny'", "exactly one of the keys"},
      {"[[test]]\nread = 'a'", R"(needs the key "expect")"},
      {"[[test]]\nread = 'a'\nexpect = 'denied'", R"(write "allow", "ask" or "deny")"},
      {"[[test]]\nhost = 'https://example.com'\nexpect = 'deny'", "write one host"},
      {"[[test]]\nrequest = 'example.com'\nexpect = 'deny'", "a method and a URL"},
      {"[limits]\nprocesses = 0", "a number from 1"},
      {"\"\\u001b[2J\" = 1", "unknown key"},
  }));
  const PolicyFile file = read_policy_file(text, "p", Layer::kUser);
  REQUIRE(file.problems.size() == 1);
  CHECK_THAT(file.problems[0].str(), has(advice) && has(" | ") && !has("\x1b"));
}

TEST_CASE("all of a policy's mistakes are reported at once and in order") {
  const PolicyFile file = read_policy_file("network.alow = []\nversion = 7\nnetwork.deny = [1]", "p", Layer::kUser);
  REQUIRE(file.problems.size() == 3);
  for (int i = 0; i < 3; ++i) CHECK(file.problems[i].position.line == i + 1);

  std::string flood;
  for (int i = 0; i < 1000; ++i) flood += cat('k', i, " = 1\n");
  CHECK(read_policy_file(flood, "p", Layer::kUser).problems.size() == kMaxProblemsPerFile);
}

TEST_CASE("the defaults and every preset are valid policies") {
  for (const BuiltInFile& preset : built_in_files()) {
    if (!preset.name.starts_with("presets/") && preset.name != "defaults.toml") continue;
    INFO(preset.name);
    const PolicyFile file = read_policy_file(preset.content, "p", Layer::kUser);
    CHECK(file.problems.empty());
    CHECK_FALSE(file.entries.empty());
  }
}

TEST_CASE("every key that reaches the settings is tagged, and the reference gives its description") {
  const std::string manual = *read_file(source_path("docs/policy.md"), kMaxDocumentBytes);
  for (const Key& key : policy_keys()) {
    INFO(key.name);
    CHECK((key.store == nullptr) == (key.effect == KeyEffect::kNone));
    const size_t start = manual.find(cat("\n| `", key.name, "` |"));
    REQUIRE(start != std::string::npos);
    const std::string row = without_markup(manual.substr(start + 1, manual.find('\n', start + 1) - start - 1));
    const std::vector<std::string_view> cells = split(row, '|');
    REQUIRE(cells.size() == 4);
    CHECK(trim(cells[3]) == key.doc);
    CHECK((trim(cells[2]) == "widens") == (key.effect == KeyEffect::kWidens));
    CHECK((trim(cells[2]) == "tightens") == (key.effect == KeyEffect::kTightens));
  }
}

TEST_CASE("the committed schema is the one that the keys generate") {
  const Result<std::string> committed = read_file(source_path("schemas/policy.schema.json"), kMaxDocumentBytes);
  const bool is_current = committed && *committed == policy_schema();
  if (!is_current) write_file_atomically(build_path("policy.schema.json"), policy_schema());
  INFO("copy " << build_path("policy.schema.json") << " to schemas/");
  CHECK(is_current);
}
