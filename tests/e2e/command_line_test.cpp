// The subcommands that run nothing, such as explain, check and trust, and errors of usage.
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

using namespace policyc;
using namespace policyc::test;

namespace {

std::string explained_decision(const World& world, const std::string& arguments, const std::string& folder = ".") {
  const Outcome outcome = world.outside(cat("cd ", folder, " && policyc explain --json ", arguments));
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return nlohmann::json::parse(outcome.out).at("decision");
}

}  // namespace

TEST_CASE("a usage error exits 125 and points to the help") {
  const World world;
  const auto words =
      GENERATE(as<std::string>(), "", "frobnicate", "explain", "explain eat x", "explain read ''", "check --format xml",
               "trust --workspace ''", "run", "run true", "run --bogus -- true", "run -c true -- true", "run --policy");
  const Outcome outcome = world.outside("policyc " + words);
  INFO(words);
  CHECK(outcome.status == 125);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, has("--help"));
}

TEST_CASE("help shows examples and the version is printed") {
  const World world;
  CHECK_THAT(world.policyc({"--help"}).out, has("explain") && has("policyc run -- make test"));
  CHECK_THAT(world.policyc({"explain", "--help"}).out, has("--allow-write") && has("Examples:"));
  CHECK_THAT(world.policyc({"--version"}).out, has("policyc 0."));
}

TEST_CASE("explain cites the rule with its file and line") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/policyc.toml", "\xEF\xBB\xBF[filesystem]\r\ndeny_write = [\r\n  \"mes données\",\r\n]\r\n");
  const auto answer = nlohmann::json::parse(world.policyc({"explain", "write", "mes données/a", "--json"}).out);
  CHECK(answer.at("decision") == "deny");
  CHECK(answer.at("rule") == R"(filesystem.deny_write = ["mes données"])");
  CHECK(answer.at("source") == world.path("ws/policyc.toml:3"));
  CHECK_THAT(world.policyc({"explain", "host", "a.test:443"}).out, has("deny: host a.test:443") && has("to allow it"));
}

TEST_CASE("a deny covers both Unicode spellings of an accent and an escaped space") {
  const World world;
  world.write("ws/policyc.toml", "filesystem.deny_write = ['caf\u00E9', 'the\u0301', 'odd\\ ']");
  for (const char* name : {"caf\u00E9", "cafe\u0301", "th\u00E9", "the\u0301", "'odd '"}) {
    CHECK(explained_decision(world, cat("write ", name)) == "deny");
  }
  CHECK(explained_decision(world, "write cafe") == "allow");
}

TEST_CASE("explain follows links and knows the default credential stores") {
  const World world;
  world.prepare("mkdir ~/.ssh; ln -s ~/.ssh keys");
  CHECK(explained_decision(world, "read keys/id_ed25519") == "deny");
  CHECK(explained_decision(world, "read keys/known_hosts") == "allow");
  CHECK(explained_decision(world, "read '~/.aws/credentials'") == "deny");
  CHECK(explained_decision(world, "read ~/.npmrc") == "allow");
}

TEST_CASE("the workspace is the enclosing work tree and flags start at the current folder") {
  const World world;
  world.prepare("mkdir -p 'a[1]/b'");
  CHECK(explained_decision(world, "write ../x", "'a[1]'") == "deny");
  world.prepare("git init -q");
  CHECK(explained_decision(world, "write ../x", "'a[1]'") == "allow");
  CHECK(explained_decision(world, "--workspace b write ../x", "'a[1]'") == "deny");
  CHECK(explained_decision(world, "--deny-read b read b/x", "'a[1]'") == "deny");
  CHECK(explained_decision(world, "--allow-write ../../outside write ../../outside/x", "'a[1]'") == "allow");
  CHECK_THAT(world.outside("cd / && policyc explain read x").err, has("--workspace"));
  CHECK_THAT(world.outside("policyc explain --workspace gone read x").err, has("\"gone\" as the workspace"));
}

TEST_CASE("check reports every error and exits 1") {
  const World world;
  CHECK(world.policyc({"check"}).status == 0);
  world.write("ws/policyc.json", "{\n  \"netwrok\": {},\n  \"version\": 3,\n}");
  const Outcome text = world.policyc({"check"});
  CHECK(text.status == 1);
  CHECK_THAT(text.out, has("policyc.json:2:3") && has("did you mean \"network\"") && has("policyc.json:3:14"));

  const Outcome json = world.policyc({"check", "--format", "json", "policyc.json", "absent.toml"});
  CHECK(json.status == 1);
  const auto errors = nlohmann::json::parse(json.out).at("errors");
  REQUIRE(errors.size() == 3);
  CHECK(errors[1].at("line") == 3);

  world.write("ws/draft.toml", "lock = ['network']");
  CHECK(world.policyc({"check", "draft.toml"}).status == 1);
  CHECK(world.policyc({"check", "--admin", "draft.toml"}).status == 0);
}

TEST_CASE("an invalid policy stops the run before anything starts") {
  const World world;
  const auto setup = GENERATE(as<std::string>(), "echo 'netwrok = 1' >", "echo 'extends = [\"policyc.toml\"]' >",
                              "mkfifo", "mkdir -p policyc.toml/inner", "truncate -s 100G", "ln -s /dev/zero");
  world.prepare(setup + " policyc.toml");
  const Outcome outcome = world.inside("touch ran");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, has("policyc.toml"));
  CHECK_FALSE(world.exists("ws/ran"));
}

TEST_CASE("an error never quotes a hidden file that the workspace extends") {
  const World world;
  world.write("ws/keys.json", R"({"hunter2": 1})");
  world.write("ws/policyc.toml", "extends = ['keys.json']");
  CHECK_THAT(world.policyc({"check"}).out, has("hunter2"));
  world.write("home/.config/policyc/policy.toml", "filesystem.deny_read = ['keys.json']");
  CHECK_THAT(world.policyc({"check"}).out, has("not a valid policy") && !has("hunter2"));
}

TEST_CASE("trust accepts grants until the policy changes or it is revoked") {
  const World world(GENERATE(from_range(test_users())));
  const auto ask = [&] { return world.policyc({"explain", "host", "a.test"}); };
  CHECK(world.policyc({"trust"}).status == 125);
  world.write("ws/policyc.toml", "network.allow = ['a.test']\nenvironment.set.A = 'hunter2'\n");
  CHECK_THAT(ask().out, has("deny:"));
  CHECK_THAT(ask().err, has(R"(network.allow = ["a.test"])") && has("policyc trust") && !has("hunter2"));

  CHECK_THAT(world.policyc({"trust"}).out, has("a.test") && has(R"(environment.set.A = "hunter2")"));
  CHECK_THAT(ask().out, has("allow:"));
  CHECK(ask().err.empty());

  world.prepare("cp policyc.toml ../outside");
  CHECK(explained_decision(world, "host a.test", "../outside") == "deny");
  world.prepare("echo '# more' >> policyc.toml");
  CHECK_THAT(ask().out, has("deny:"));
  CHECK_THAT(ask().err, has("has changed"));

  world.prepare("policyc trust; policyc trust --revoke");
  CHECK_THAT(ask().out, has("deny:"));
}

TEST_CASE("a damaged trust record means untrusted and says so") {
  const World world;
  world.write("ws/policyc.toml", "network.allow = ['a.test']");
  world.prepare("policyc trust; truncate -s -3 ~/.local/state/policyc/trust/*");
  const Outcome outcome = world.policyc({"explain", "host", "a.test"});
  CHECK_THAT(outcome.out, has("deny:"));
  CHECK_THAT(outcome.err, has("damaged"));
  world.prepare("policyc trust");
  CHECK(explained_decision(world, "host a.test") == "allow");
}

TEST_CASE("concurrent trust commands lose nothing") {
  const World world;
  world.prepare(R"(for i in {1..8}; do mkdir $i; echo 'network.allow = ["a.test"]' > $i/policyc.toml; done
                   for i in {1..8} {1..8}; do policyc trust --workspace $i & done; wait)");
  for (int i = 1; i <= 8; ++i) CHECK(explained_decision(world, "host a.test", cat(i)) == "allow");
}
