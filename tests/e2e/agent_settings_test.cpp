// Claude Code's and Codex's own settings as a source of policy: they load, and widen nothing until trusted.
#include <nlohmann/json.hpp>

#include "base/file_view.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

using namespace policyc;
using namespace policyc::test;

namespace {

Outcome explain_for_agent(const World& world, const std::string& agent, const std::string& question,
                          const std::string& target) {
  Outcome outcome = world.policyc({"explain", "--json", "--agent", agent, question, target});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  outcome.out = nlohmann::json::parse(outcome.out).at("decision");
  return outcome;
}

}  // namespace

TEST_CASE("settings from public repositories load and keep the sandbox on") {
  const std::string folder = shared_path("cases/settings");
  const auto entries = disk().list(folder);
  SKIP_UNLESS(entries, "the sample settings are not beside the checkout");
  size_t loaded = 0;
  for (const FolderEntry& entry : *entries) {
    if (entry.name == "SOURCES.tsv") continue;
    INFO(entry.name);
    const World world;
    // The name says nothing, so the content must.
    const std::string file = world.write("outside/settings", *read_file(cat(folder, '/', entry.name), size_t{1} << 20));
    const Outcome checked = world.policyc({"check", file});
    INFO(checked.out);
    CHECK(checked.status == 0);
    world.write("home/.ssh/id", "key");
    // Some of the files grant all of /tmp, where the scratch home is, so these are what no grant of it reaches.
    const std::string script = "echo ran; cat ~/.ssh/id; echo x > ~/.bashrc";
    const Outcome outcome = world.inside(script, {"--policy", file});
    INFO(outcome.err);
    const bool is_refused = lacks_listener() && outcome.err.find("mounts cannot deny a wildcard") != std::string::npos;
    CHECK(outcome.out == (is_refused ? "" : "ran\n"));
    CHECK_FALSE(world.exists("home/.bashrc"));
    CHECK(world.outside(script).out == "ran\nkey");
    CHECK(world.exists("home/.bashrc"));
    ++loaded;
  }
  CHECK(loaded > 0);
}

TEST_CASE("Claude Code's denies hold in the sandbox and what is not enforced is named") {
  const World world(GENERATE(from_range(test_users())));
  world.write("ws/app/.env", "secret");
  const std::string file =
      world.write("ws/.claude/settings.json", R"x({"permissions": {"deny": ["Read(.env)", "Edit(/docs/**)"]},
    "sandbox": {"enabled": false}})x");
  world.prepare("mkdir docs; cat app/.env; touch docs/a");
  const Outcome outcome = world.inside("cat app/.env; touch docs/b; touch fine", {"--policy", file});
  CHECK(outcome.out.empty());
  CHECK_FALSE(world.exists("ws/docs/b"));
  CHECK(world.exists("ws/fine"));
  CHECK_THAT(outcome.err, has("not enforced, or only in part: sandbox.enabled; see policyc check"));
  CHECK_THAT(world.policyc({"check", file}).out, has("settings.json:2: sandbox.enabled: "));
  const auto report = nlohmann::json::parse(world.policyc({"check", "--format", "json", file}).out);
  CHECK(report.at("unenforced").at(0).at("key") == "sandbox.enabled");
}

TEST_CASE("a cloned repository's agent settings only tighten until they are trusted") {
  const World world;
  world.write("ws/.claude/settings.json", R"x({
    "permissions": {"defaultMode": "bypassPermissions", "allow": ["Bash"], "deny": ["Read(private)"]},
    "sandbox": {"enabled": false, "filesystem": {"allowWrite": ["~/data"], "allowRead": ["~/.ssh"]},
                "network": {"allowedDomains": ["a.test"]}}})x");
  world.write("ws/.codex/config.toml", R"(default_permissions = "p"
    [permissions.p]
    extends = ":danger-full-access"
    filesystem = { "~/data" = "write", private = "deny" }
    network = { enabled = true, domains = { "a.test" = "allow" } })");
  const std::string agent = GENERATE("claude", "codex");
  const auto check_grants = [&](const std::string& decision) {
    CHECK(explain_for_agent(world, agent, "write", world.path("home/data/x")).out == decision);
    CHECK(explain_for_agent(world, agent, "host", "a.test").out == decision);
    CHECK(explain_for_agent(world, agent, "read", "private").out == "deny");
    CHECK(explain_for_agent(world, agent, "write", world.path("home/x")).out == "deny");
    CHECK(explain_for_agent(world, agent, "host", "b.test").out == "deny");
  };
  check_grants("deny");
  const Outcome key = explain_for_agent(world, agent, "read", world.path("home/.ssh/id"));
  CHECK(key.out == "deny");
  CHECK_THAT(key.err, has("a.test") && has("policyc trust") && !has("commands.allow"));
  CHECK_THAT(world.policyc({"trust"}).out, has(".claude/settings.json") && has(".codex/config.toml") && has("a.test"));
  check_grants("allow");
  world.prepare("policyc trust --revoke");
  check_grants("deny");
}

TEST_CASE("an always-allow answer neither lapses trust nor brings a warning") {
  const World world;
  world.write("ws/policyc.toml", "network.allow = ['a.test']");
  world.write("ws/.claude/settings.local.json", R"x({"permissions": {"allow": ["WebFetch(domain:b.test)"]}})x");
  world.prepare("policyc trust");
  world.write("ws/.claude/settings.local.json",
              R"x({"permissions": {"allow": ["WebFetch(domain:b.test)", "Bash(ls *)", "WebFetch(domain:c.test)"]}})x");
  CHECK(explain_for_agent(world, "claude", "host", "a.test").out == "allow");
  CHECK(explain_for_agent(world, "claude", "host", "b.test").out == "allow");
  const Outcome added = explain_for_agent(world, "claude", "host", "c.test");
  CHECK(added.out == "deny");
  CHECK(added.err.empty());
  CHECK_THAT(world.policyc({"check", "--agent", "claude"}).err, has("c.test") && !has("ls *"));

  world.prepare("truncate -s -4 ~/.local/state/policyc/trusted-settings/*/*");
  CHECK(explain_for_agent(world, "claude", "host", "b.test").out == "deny");
}
