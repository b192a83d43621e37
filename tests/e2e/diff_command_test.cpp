// `policyc diff`, and what the subcommands for CI may quote from a stranger's policy.
#include <nlohmann/json.hpp>

#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

TEST_CASE("diff names an example and its rule, and explain agrees", "[once]") {
  const World world;
  const std::string before = world.write("outside/policyc.toml", "[filesystem]\ndeny_write = ['db']\n");
  const std::string after = world.write("ws/new.toml", "[network]\nallow = ['example.com:443']\n");
  const Outcome text = world.policyc({"diff", before, after});
  CHECK(text.status == 1);
  CHECK_THAT(text.out, has("wider: host example.com:443") && has(before + ":2") && has(after + ":2"));

  const auto report = nlohmann::json::parse(world.policyc({"diff", "--json", before, after}).out);
  CHECK(report["verdict"] == "wider");
  REQUIRE(report["wider"].size() == 2);
  for (const auto& finding : report["wider"]) {
    const std::string kind = finding["kind"];
    const std::string example = finding["example"];
    CHECK(world.policyc({"explain", "--policy", before, kind, example}).out.starts_with("deny"));
    CHECK(world.policyc({"explain", "--policy", after, kind, example}).out.starts_with("allow"));
  }
}

TEST_CASE("diff sees through formats, extends and the folder of a file", "[once]") {
  const World world;
  world.write("outside/old.json", R"({"filesystem": {"deny_read": ["b", "a"]}, "network": {"allow": ["*.a.com"]}})");
  world.write("ws/team.toml", "filesystem.deny_read = ['a', 'a/x', './b/**']\n");
  world.write("ws/policyc.toml", "extends = ['team.toml']\nnetwork.allow = ['b.a.com']\n");
  const Outcome outcome = world.policyc({"diff", "../outside/old.json", "policyc.toml"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, has("tighter: host x.a.com:443") && has("no wider"));

  const std::string settings = R"json({"permissions": {"deny": ["Read(/secrets/**)"]}})json";
  const std::string base = world.write("outside/.claude/settings.json", settings);
  CHECK(world.policyc({"diff", base, world.write("ws/.claude/settings.json", settings)}).status == 0);
  CHECK(world.policyc({"diff", base, "/dev/null"}).status == 1);
}

TEST_CASE("diff takes an empty file for no policy, ignores the user's, and refuses an invalid one", "[once]") {
  const World world;
  world.write("home/.config/policyc/policy.toml", "network.allow = ['*']\n");
  const std::string preset = world.write("ws/node.toml", "extends = ['preset:node']\n");
  CHECK(world.policyc({"diff", "/dev/null", preset}).status == 1);
  CHECK(world.policyc({"diff", preset, world.write("ws/empty.json", "")}).status == 0);
  for (const std::string& bad : {world.write("ws/bad.toml", "network.alow = []\n"), world.path("absent.toml")}) {
    const Outcome outcome = world.policyc({"diff", bad, preset});
    CHECK(outcome.status == 125);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, has(bad));
  }
}

TEST_CASE("diff --anywhere fails a change that is no wider only on this machine", "[once]") {
  const World world;
  world.prepare("ln -s db link");
  const auto denying = [](const std::string& one, const std::string& other) {
    return "extends = ['preset:node']\ncommands.deny = ['rm *']\nfilesystem.deny_read = ['" + one + "', '" + other +
           "']";
  };
  const std::string before = world.write("outside/policyc.toml", denying("db", "~/notes"));
  const auto compare = [&](const std::string& text) {
    const std::string after = world.write("ws/policyc.toml", text);
    CHECK(world.policyc({"diff", before, after}).status == 0);
    return world.policyc({"diff", "--anywhere", before, after});
  };
  CHECK(compare(denying("**/db", "~/note*")).status == 0);
  CHECK_THAT(compare(denying(world.path("ws/db"), "~/notes")).out, has("WORKSPACE/db (on another machine)"));
  CHECK_THAT(compare(denying("db", world.path("home/notes"))).out, has("wider: read ~/notes"));
  CHECK(compare(denying("../ws/db", "~/notes")).status == 1);
  CHECK(compare(denying("link", "~/notes")).status == 1);

  world.write("ws/team.toml", denying("db", "~/notes"));
  CHECK_THAT(compare("extends = ['/proc/self/cwd/team.toml']").err, has("leads through /proc"));
  world.write("outside/policyc.toml", "extends = ['" + world.path("ws/team.toml") + "']");
  CHECK_THAT(compare("extends = ['team.toml']").err, has("belongs to the new one"));
}

TEST_CASE("check, test and diff quote no file from beyond a stranger's policy", "[once]") {
  const World world;
  const std::string secret = world.write("home/.docker/config.json", R"({"auths": "swordfish"})");
  CHECK_THAT(world.policyc({"check", secret}).out, has("swordfish"));
  for (const char* change :
       {"ln -s ~/.docker/config.json policyc.json", R"(echo '{"extends": ["~/.docker/config.json"]}' >policyc.json)",
        R"(echo '{"extends": ["a.toml"]}' >policyc.json; echo swordfish >b; ln -s b a.toml)"}) {
    world.prepare(std::string("rm -f policyc.json; ") + change);
    const Outcome outcome = world.outside(R"(policyc check policyc.json; policyc check --format json policyc.json
      policyc test policyc.json; policyc diff /dev/null policyc.json; policyc diff policyc.json /dev/null)");
    CHECK(outcome.status == 125);
    CHECK_THAT(outcome.out + outcome.err, has("policyc.json") && !has("swordfish") && !has("auths"));
  }
}

}  // namespace policyc::test
