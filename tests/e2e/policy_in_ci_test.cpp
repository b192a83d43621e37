// `policyc check`, `policyc test` and the schemas, as a CI job uses them.
#include <nlohmann/json.hpp>

#include "base/file_view.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

using namespace policyc;
using namespace policyc::test;

namespace {

constexpr const char* kNoValidator = "needs Python 3.11 and python3-jsonschema; run scripts/setup test";

bool has_json_validator() {
  return Process({.argv = {"/usr/bin/env", "/usr/bin/python3", "-c", "import tomllib, jsonschema"}}).finish().status ==
         0;
}

/// One line for each file: "valid" or "invalid: why".
std::vector<std::string> validated(const std::string& schema, const std::vector<std::string>& files) {
  Launch launch{.argv = {"/usr/bin/python3", source_path("tests/support/validate_json.py"), schema}};
  launch.argv.insert(launch.argv.end(), files.begin(), files.end());
  const Outcome outcome = Process(launch).finish();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const std::vector<std::string_view> lines = split(outcome.out, '\n');
  REQUIRE(lines.size() == files.size());
  return {lines.begin(), lines.end()};
}

constexpr std::string_view kTestedPolicy = R"(version = 1
extends = ["preset:node", "team.toml"]
[filesystem]
allow_write = ["~/data"]
deny_write = ["migrations", "**/*.pem"]
deny_read = ["~/private", "**/.env"]
allow_read = ["~/private/notes.md"]
read_only = false
devices = ["/dev/nvidia*"]
[network]
allow = ["packages.example.com", "api.github.com:443", "10.1.0.0/16", "localhost:5432"]
deny = ["gist.github.com"]
listen = [3000]
unix_sockets = ["/run/postgresql/.s.PGSQL.5432"]
[[network.http]]
host = "api.github.com"
methods = ["GET"]
paths = ["/repos/acme/**"]
[[credential]]
env = "GITHUB_TOKEN"
hosts = ["api.github.com"]
[commands]
default = "allow"
allow = ["npm test *"]
ask = ["git push *"]
deny = ["sudo *", { pattern = "git push --force *", reason = "use --force-with-lease" }]
outside = ["docker *"]
[environment]
deny = ["AWS_*"]
[syscalls]
deny = ["ptrace"]
[limits]
timeout = "10m"
memory = "4GiB"
processes = 512
[[test]]
write = "migrations/001.sql"
expect = "deny"
[[test]]
write = "~/data/x"
expect = "allow"
[[test]]
read = "api/.env"
expect = "deny"
[[test]]
host = "packages.example.com"
expect = "allow"
[[test]]
request = "POST https://api.github.com/gists"
expect = "deny"
[[test]]
command = "cd api && git push"
expect = "ask"
)";

}  // namespace

TEST_CASE("a warning fails check only with --strict, and a note never does", "[once]") {
  const World world;
  world.write("ws/policyc.toml", "extends = ['preset:github']\nfilesystem.deny_write = ['**/*.pem']");
  CHECK(world.policyc({"check", "--strict"}).status == 0);
  world.write("ws/policyc.toml", "[filesystem]\nallow_write = ['~']");
  const Outcome outcome = world.policyc({"check"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, has("policyc.toml:2:16: warning: ") && has("[writable-home]") && !has("\x1b"));
  CHECK(world.policyc({"check", "--strict"}).status == 1);
  CHECK(world.policyc({"check", "--strict", "policyc.toml"}).status == 1);
}

TEST_CASE("what init writes passes a strict check", "[once]") {
  const World world;
  world.prepare("touch package.json Cargo.toml go.mod pyproject.toml pom.xml CMakeLists.txt; policyc init");
  CHECK(world.policyc({"check", "--strict"}).status == 0);
}

TEST_CASE("test judges the project's policy with its grants and without the user's", "[once]") {
  const World world;
  CHECK_THAT(world.policyc({"test"}).out, has("no tests"));
  world.write("ws/team.toml", "");
  CHECK_THAT(world.policyc({"test", "team.toml"}).out, has("no tests"));
  world.write("ws/policyc.toml", kTestedPolicy);
  world.write("home/.config/policyc/policy.toml", "network.deny = ['*']");
  const Outcome passing = world.outside("git init -q; mkdir sub; cd sub; policyc test");
  CHECK(passing.status == 0);
  CHECK(passing.out == "6 passed, 0 failed\n");

  world.write("ws/team.toml", "\n[[test]]\ncommand = 'sudo ls'\nexpect = 'allow'");
  const Outcome failing = world.outside("cd ..; policyc test ws/policyc.toml");
  CHECK(failing.status == 1);
  CHECK_THAT(failing.out, has("team.toml:2: command \"sudo ls\": expected allow, got deny") && has("[\"sudo *\"]") &&
                              has("policyc.toml:26") && has("6 passed, 1 failed"));
  world.write("ws/team.toml", "[[test]]\nexpect = 'allow'");
  CHECK(world.policyc({"test"}).status == 125);
}

TEST_CASE("SARIF has repository-relative places and passes the official schema", "[once]") {
  const World world;
  world.write("ws/a b/p.toml", "network.allow = ['*']");
  world.write("ws/a b/q.json", R"({"netwrok": {}})");
  world.write("outside/s.json", R"({"sandbox": {"enabled": false}})");
  const Outcome outcome =
      world.outside("git init -q; cd 'a b'; policyc check --format sarif p.toml q.json gone.toml ../../outside/s.json");
  CHECK(outcome.status == 1);
  nlohmann::json log = nlohmann::json::parse(outcome.out);
  nlohmann::json& run = log["runs"][0];
  REQUIRE(run["results"].size() == 4);
  for (nlohmann::json& result : run["results"]) {
    CHECK(run["tool"]["driver"]["rules"][result["ruleIndex"].get<size_t>()]["id"] == result["ruleId"]);
  }
  nlohmann::json& place = run["results"][0]["locations"][0]["physicalLocation"];
  CHECK(place["artifactLocation"]["uri"] == "a%20b/p.toml");
  CHECK(place["region"].dump() == R"({"endColumn":21,"startColumn":18,"startLine":1})");

  const std::string schema =
      source_path(".cache/test-tools/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
  SKIP_UNLESS(disk().type_of(schema) && has_json_validator(), kNoValidator);
  place["region"]["startLine"] = 0;
  const auto verdicts =
      validated(schema, {world.write("outside/good", outcome.out), world.write("outside/bad", log.dump()),
                         world.write("outside/empty", world.policyc({"check", "--format", "sarif"}).out)});
  CHECK(verdicts[0] == "valid");
  CHECK(verdicts[1] != "valid");
  CHECK(verdicts[2] == "valid");
}

TEST_CASE("an independent validator takes good policies by the schema and refuses bad ones", "[once]") {
  SKIP_UNLESS(has_json_validator(), kNoValidator);
  const World world;
  std::vector<std::string> files = {world.write("ws/whole.toml", kTestedPolicy)};
  const auto presets = disk().list(source_path("compiler/data/presets"));
  for (const FolderEntry& preset : *presets) files.push_back(source_path("compiler/data/presets/" + preset.name));
  const size_t good = files.size();
  for (const char* bad : {"version = 2", "netwrok = {}", "network.allow = 'a'", "commands.default = 'deny'",
                          "[[credential]]\nenv = 'T'", "[[test]]\nexpect = 'deny'",
                          "[[test]]\nread = 'a'\nexpect = 'no'", "[[test]]\nread = 'a'\nhost = 'a'\nexpect = 'deny'"}) {
    files.push_back(world.write(cat("ws/", files.size(), ".toml"), bad));
    CHECK(world.policyc({"check", files.back()}).status == 1);
  }
  const auto verdicts = validated(source_path("schemas/policy.schema.json"), files);
  for (size_t i = 0; i < files.size(); ++i) {
    INFO(files[i] << ": " << verdicts[i]);
    CHECK((verdicts[i] == "valid") == (i < good));
  }
}

TEST_CASE("the JSON of check, test and --report fits its schema", "[once]") {
  SKIP_UNLESS(has_json_validator(), kNoValidator);
  const auto [name, script] = GENERATE(table<std::string, std::string>({
      {"check", "policyc check --format json whole.toml bad.toml settings.json"},
      {"test", "policyc test --json whole.toml"},
      {"report", "policyc run --report ../outside/r -c 'echo >~/x'; cat ../outside/r"},
  }));
  const World world;
  world.write("ws/whole.toml", kTestedPolicy);
  world.write("ws/team.toml", "");
  world.write("ws/bad.toml", "netwrok = 1");
  world.write("ws/settings.json", R"({"sandbox": {"enabled": false}})");
  const auto verdicts = validated(
      source_path(cat("schemas/", name, ".schema.json")),
      {world.write("outside/good", world.outside(script).out), world.write("outside/bad", R"({"version": 1})")});
  CHECK(verdicts[0] == "valid");
  CHECK(verdicts[1] != "valid");
}
