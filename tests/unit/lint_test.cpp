#include "compiler/lint/lint.h"

#include "base/files.h"
#include "base/text.h"
#include "compiler/sources/built_in.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"
#include "tests/support/scratch.h"

using namespace policyc;
using namespace policyc::test;

namespace {

std::vector<Finding> linted(const std::string& text, const std::string& name = "policyc.toml") {
  FakeFiles files;
  files.folder("/home/u").link("/ws/linked", "/srv").file("/ws/team.toml", "network.allow = ['team.test']");
  files.file("/ws/" + name, text);
  const Places places{.workspace = "/ws", .home = "/home/u", .environment = {{"PATH", "/opt/x/bin:/ws/.venv/bin:."}}};
  return lint_file(files, "/ws/" + name, {places}).findings;
}

std::string linted_ids(const std::string& text, const std::string& name = "policyc.toml") {
  std::vector<std::string> ids;
  for (const Finding& finding : linted(text, name)) ids.push_back(finding.id);
  return join(ids, " ");
}

}  // namespace

TEST_CASE("the linter names each kind of mistake") {
  const auto [text, ids] = GENERATE(table<std::string, std::string>({
      {"version = 2\nnetwork.allow = ['*']", "invalid-policy"},
      {"filesystem.deny_read = ['/']", "cannot-run"},
      {"commands = { allow = ['git push origin *'], ask = ['git push:*'] }", "shadowed-rule"},
      {"commands = { ask = ['rm -rf *'], deny = ['rm *'] }", "shadowed-rule"},
      {"commands = { outside = ['docker *'], escalate = false }", "shadowed-rule"},
      {"network = { allow = ['a.x.test:443', '10.1.0.0/16'], deny = ['*.x.test', '10.0.0.0/8'] }",
       "shadowed-rule shadowed-rule"},
      {"filesystem.allow_write = ['.mcp.json', '~/.ssh']", "shadowed-rule shadowed-rule"},
      {"filesystem = { allow_write = ['/srv/a/*'], deny_write = ['/srv'] }", "shadowed-rule"},
      {"filesystem = { allow_read = ['a'], deny_read = ['a'] }", "shadowed-rule"},
      {"filesystem = { allow_read = ['conf'], deny_read = ['conf/key'] }", "ineffective-rule"},
      {"filesystem.allow_write = ['linked']", "ineffective-rule"},
      {"[[network.http]]\nhost = 'a.test'", "ineffective-rule"},
      {"network.allow = ['a.test']\n[[credential]]\nenv = 'T'\nhosts = ['a.test', 'b.test']", "ineffective-rule"},
      {"filesystem.allow_write = ['~', '/']", "writable-home writable-home"},
      {"filesystem.allow_write = ['/opt', '~/.local', '/usr/bin/git']",
       "writable-programs writable-programs writable-programs"},
      {"network.unix_sockets = ['/var/run/docker.sock', '/run/user/501/bus', '/run/*']",
       "powerful-socket powerful-socket powerful-socket"},
      {"filesystem.devices = ['/dev/sdb1', '/dev/*']", "raw-device raw-device"},
      {"filesystem.allow_read = ['~/.aws', '~/.ssh/id_*']", "exposed-credentials exposed-credentials"},
      {"environment.allow = ['*']", "exposed-credentials"},
      {"commands.outside = ['*', 'bash:*']", "broad-outside broad-outside"},
      {"network.allow = ['*', '*.com', '0.0.0.0/0']", "leaky-host leaky-host leaky-host"},
      {"network.allow = ['github.com:443', '*.amazonaws.com', '*.co.uk']", "leaky-host leaky-host leaky-host"},
      {"extends = ['preset:github']", "leaky-preset"},
      {"network.allow = ['a.test', \"a.test\"]", "duplicate-rule"},
      {"filesystem.deny_write = ['**/*.pem', 'keys/*.pem']", "slow-path engine-limit"},
      {"network.unix_sockets = ['/run/postgresql', '/run/redis']", "engine-limit"},
  }));
  INFO(text);
  CHECK(linted_ids(text) == ids);
}

TEST_CASE("the linter is silent about sound rules") {
  const std::string text = GENERATE(
      as<std::string>(), "", "commands = { allow = ['git *'], ask = ['git push *'], deny = ['git push -f *'] }",
      "commands = { allow = ['git push *', 'ls*'], deny = ['git push', 'ls *'] }",
      "commands.outside = ['docker *', 'bash deploy.sh']",
      "network = { allow = ['*.x.test', 'x.test', 'y.test'], deny = ['a.x.test', 'y.test:22'] }",
      "network.allow = ['acme.s3.amazonaws.com', '*.internal', '10.0.0.0/8', 'localhost:5432']",
      "network.allow = ['github.com']\n[[network.http]]\nhost = 'github.com'\nmethods = ['GET']",
      "network.allow = ['*.x.test:443']\n[[credential]]\nenv = 'T'\nhosts = ['a.x.test']",
      "extends = ['team.toml']\nnetwork.deny = ['team.test']",
      "filesystem.allow_write = ['.', '.venv', '~/data', '~/.cargo/registry', '/tmp']",
      "filesystem = { deny_read = ['~'], allow_read = ['.'] }",
      "filesystem = { allow_write = ['/opt'], deny_write = ['/opt/x/bin'] }",
      "filesystem = { deny_read = ['**/.env*', '~/p'], allow_read = ['.env.example', '**/.env.test', '~/p/notes'] }",
      "filesystem.allow_read = ['~/.ssh/config', '~/.ssh/*.pub', '~/.claude/CLAUDE.md']",
      "filesystem.devices = ['/dev/nvidia*', '/dev/dri', '/dev/kvm']", "environment.allow = ['NPM_TOKEN', 'AWS_*']");
  INFO(text);
  CHECK(linted_ids(text).empty());
}

TEST_CASE("no preset draws a warning") {
  for (const BuiltInFile& file : built_in_files()) {
    if (!file.name.starts_with("presets/")) continue;
    const std::string_view name = file.name.substr(8, file.name.size() - 13);
    INFO(name);
    CHECK(linted_ids(cat("extends = ['preset:", name, "']")) == (name == "github" ? "leaky-preset" : ""));
  }
}

TEST_CASE("the linter reads the agents' own settings") {
  CHECK(linted_ids(R"x({"permissions": {"allow": ["Bash(git push:*)"], "deny": ["Bash(git:*)"]}})x",
                   ".claude/settings.json") == "shadowed-rule");
  CHECK(linted_ids(R"({"network": {"allowedDomains": ["*.ngrok.io"]}})", "srt.json") == "leaky-host");
  const std::string forbidden = "prefix_rule(pattern = ['git', 'push'], decision = 'forbidden')\n";
  CHECK(linted_ids(forbidden + "prefix_rule(pattern = ['git', 'push', ['a', 'b']])", "a.rules") == "shadowed-rule");
  CHECK(linted_ids(forbidden + "prefix_rule(pattern = ['git', ['push', 'pull']])", "a.rules").empty());
}

TEST_CASE("a finding spans its key or value and a misspelt key has a fix") {
  const Finding value = linted("[filesystem]\nallow_write = ['é', '~']").at(0);
  CHECK(std::tuple(value.line, value.column, value.end_column) == std::tuple(2, 21, 24));
  const Finding key = linted("network.alow = []").at(0);
  CHECK(std::tuple(key.column, key.end_column, key.replacement.value_or("")) == std::tuple(9, 13, "allow"));
  CHECK(linted(R"({"netwrok": {}})", "policyc.json").at(0).replacement.value_or("") == "\"network\"");
  CHECK_FALSE(linted("deny_read = []").at(0).replacement);
}

TEST_CASE("the manual lists every kind of finding with its level") {
  const std::string manual = *read_file(source_path("docs/ci.md"), kMaxDocumentBytes);
  for (const FindingKind& kind : finding_kinds()) {
    CHECK_THAT(manual, has(cat("| `", kind.id, "` | ", to_string(kind.level), " |")));
  }
}

TEST_CASE("the linter says so when it leaves findings out") {
  const auto repeating = [](size_t times) {
    return linted(cat("commands.deny = [", join(std::vector<std::string>(times + 1, "'a'"), ",\n"), ']'));
  };
  CHECK(repeating(1000).back().id == "duplicate-rule");
  const std::vector<Finding> findings = repeating(1005);
  CHECK(findings.size() == 1001);
  CHECK(findings.back().id == "too-many-findings");
}
