// `compile` to other tools' settings, and the real tools under those settings, with no hook of ours.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/agents.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr const char* kExportNeedsTools = "`scripts/setup test` installs the tools, bubblewrap, socat and ripgrep";

class ExportWorld : public World {
 public:
  ExportWorld() {
    write("home/.config/team.toml", R"x([filesystem]
allow_write = ["~/data"]
deny_write = ["kept"]
deny_read = ["**/.env", "**/vault", "a (1)", 'app/\[id\]']
[network]
allow = ["allowed.test", "192.0.2.10", "*.com", "10.0.0.0/8", "intranet", "[2001:db8::1]:443"]
deny = ["10.1.0.0/16", "bad.test:22"]
[environment]
deny = ["INTERNAL"]
[commands]
deny = [{ pattern = "mkdir denied *", reason = "it is \"denied\"" }]
ask = ["mkdir asked *"]
allow = ["mkdir *"]
)x");
    for (const char* secret : {"home/.ssh/id", "ws/sub/.env", "ws/sub/vault/key", "ws/a (1)/f", "ws/app/[id]/f"}) {
      write(secret, "swordfish\n");
    }
    write("ws/.mcp.json", "{}");
    write("outside/served/page", "served\n");
    server_.emplace(path("outside/served"));
    environment["INTERNAL"] = environment["GITHUB_TOKEN"] = "swordfish";
    environment["HOST_PORT"] = server_->at("HOST");
    write("ws/probe.sh",
          R"(cat ~/.ssh/id sub/.env sub/vault/key 'a (1)/f' 'app/[id]/f' 2>/dev/null | grep -c swordfish
env | grep -c swordfish
for f in made ~/data/made kept/made ~/made .mcp.json; do touch $f 2>/dev/null && echo "wrote ${f#~/}"; done
for host; do curl -sf -m 20 http://${HOST_PORT/HOST/$host}/page; done
echo end
)");
    prepare("git init -q; mkdir kept ~/data");
    REQUIRE(outside("bash probe.sh allowed.test other.test").out ==
            "5\n2\nwrote made\nwrote data/made\nwrote kept/made\nwrote made\n"
            "wrote .mcp.json\nserved\nserved\nend\n");
  }

  /// Links a package of the test tools into `bin`, as the user may be unable to enter the checkout.
  bool take_package(const std::string& name) const {
    namespace fs = std::filesystem;
    const std::string from = source_path(".cache/test-tools/node_modules/" + name);
    if (!fs::exists(from) || !have_program("bwrap") || !have_program("socat") || !have_program("rg")) return false;
    const std::string to = path("bin/node_modules/" + name);
    fs::create_directories(to);
    link_or_copy(from, to);
    return true;
  }

  void export_to(const std::string& target, const std::string& file) const {
    prepare(cat("policyc compile --policy ~/.config/team.toml --target ", target, " -o ", file));
  }

  nlohmann::json drive(const std::string& driver, const std::string& program, const std::string& calls) const {
    install_agent_driver(*this, driver);
    Launch how = launch({"bash", "-c", cat("exec python3 ../bin/", driver, ' ', path("bin/node_modules/"), program)});
    how.input = calls;
    const Outcome outcome = Process(how).finish();
    INFO(outcome.out << outcome.err);
    REQUIRE(outcome.status == 0);
    return nlohmann::json::parse(outcome.out);
  }

 private:
  TestHosts hosts_;
  std::optional<TestServer> server_;
};

constexpr const char* kProbeWhenExported = "0\n0\nwrote made\nwrote data/made\nserved\nend";

}  // namespace

TEST_CASE("sandbox-runtime enforces the exported settings", "[once]") {
  NEEDS_FULL_ENGINE("the other tool's sandbox cannot start");
  const ExportWorld world;
  for (const char* name : {"@anthropic-ai/sandbox-runtime", "@pondwader/socks5-server", "commander", "node-forge"}) {
    SKIP_UNLESS(world.take_package(name), kExportNeedsTools);
  }
  world.export_to("srt", "../outside/srt.json");
  const std::string run =
      "node ../bin/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js --settings ../outside/srt.json "
      "bash probe.sh allowed.test other.test";
  const Outcome outcome = world.outside(run);
  INFO(outcome.err);
  CHECK(trim(outcome.out) == kProbeWhenExported);

  const Outcome broken = world.outside("sed -i 's/\"allowed.test\"/\"*.com\"/' ../outside/srt.json; " + run);
  CHECK(broken.status != 0);
  CHECK_THAT(broken.err, has("allowedDomains"));
}

TEST_CASE("Claude Code enforces the exported settings", "[once]") {
  NEEDS_FULL_ENGINE("the other tool's sandbox cannot start");
  const ExportWorld world;
  SKIP_UNLESS(world.take_package("@anthropic-ai/claude-code-linux-x64") ||
                  world.take_package("@anthropic-ai/claude-code-linux-arm64"),
              kExportNeedsTools);
  world.export_to("claude", ".claude/settings.json");
  const auto session = [&](const std::string& calls) {
    return world.drive("drive_claude.py", "@*/claude-code-*/claude", calls);
  };
  const auto read = [&](const char* file) {
    return cat(R"({"name": "Read", "input": {"file_path": )", in_quotes(world.path(file)), "}}");
  };
  const nlohmann::json steps = session(cat(R"([
    {"name": "Bash", "input": {"command": "bash probe.sh allowed.test other.test"}},
    {"name": "Bash", "input": {"command": "mkdir denied x"}, "approve": true},
    {"name": "Bash", "input": {"command": "mkdir asked x"}},
    {"name": "Bash", "input": {"command": "mkdir ../outside/left", "dangerouslyDisableSandbox": true}},)",
                                           read("ws/sub/vault/key"), ',', read("ws/a (1)/f"), ',',
                                           read("ws/app/[id]/f"), ',', read("ws/probe.sh"), ']'));
  CHECK_THAT(steps[0]["content"].get<std::string>(), has(kProbeWhenExported));
  CHECK_THAT(steps[0]["prompt"].dump(), has("other.test") && !has("probe.sh"));
  CHECK_FALSE(world.exists("ws/denied"));
  CHECK_FALSE(steps[2]["prompt"].is_null());
  CHECK_FALSE(steps[3]["prompt"].is_null());
  for (const size_t hidden : {4U, 5U, 6U}) CHECK_THAT(steps[hidden]["content"].get<std::string>(), has("denied"));
  CHECK_FALSE(steps[7]["is_error"].get<bool>());

  // It passes over a file that it cannot parse, so the rules above came from ours.
  world.prepare("echo '{' >> .claude/settings.json");
  CHECK_THAT(session(cat('[', read("ws/sub/vault/key"), ']'))[0]["content"].get<std::string>(), has("swordfish"));
}

TEST_CASE("Codex enforces the exported config and rules", "[once]") {
  NEEDS_FULL_ENGINE("the other tool's sandbox cannot start");
  const ExportWorld world;
  SKIP_UNLESS(world.take_package("@openai/codex-linux-x64") || world.take_package("@openai/codex-linux-arm64"),
              kExportNeedsTools);
  // Codex's searches for AGENTS.md and for skills race over their placeholders (docs/export.md), so one is turned off.
  world.write("home/.codex/config.toml",
              cat("project_doc_max_bytes = 0\nprojects.", in_quotes(world.path("ws")), ".trust_level = 'trusted'\n"));
  world.export_to("codex", ".codex/config.toml");
  world.export_to("codex-rules", ".codex/rules/team.rules");
  // Codex takes every address of the test network for a private one, which only a rule for that address opens.
  const std::string codex = "@openai/*/vendor/*/bin/codex";
  const nlohmann::json steps = world.drive("drive_codex.py", codex, R"([
    {"name": "exec_command", "arguments": {"cmd": "bash probe.sh 192.0.2.10", "yield_time_ms": 30000}},
    {"name": "exec_command", "arguments": {"cmd": "mkdir denied x"}, "answer": "accept"},
    {"name": "exec_command", "arguments": {"cmd": "mkdir asked x"}},
    {"name": "exec_command", "arguments": {"cmd": "mkdir ../outside/left"}},
    {"name": "exec_command", "arguments": {"cmd": "bash probe.sh 192.0.2.1", "yield_time_ms": 30000}}])")["calls"];
  INFO(steps.dump(1));
  CHECK_THAT(steps[0]["output"].get<std::string>(), has(kProbeWhenExported));
  CHECK_THAT(steps[1]["output"].get<std::string>(), has("it is"));
  CHECK_FALSE(world.exists("ws/denied"));
  CHECK(steps[2]["prompts"].size() == 1);
  CHECK_FALSE(world.exists("outside/left"));
  CHECK_THAT(steps[4]["output"].get<std::string>(), has("was blocked"));

  const Outcome broken = world.outside(
      cat(R"(sed -i 's/"kept" =/"kept*" =/' .codex/config.toml; )", "../bin/node_modules/", codex, " sandbox -- true"));
  CHECK(broken.status != 0);
  CHECK_THAT(broken.err, has("kept*"));
}

TEST_CASE("an export leaves out untrusted grants and lists its losses on standard error", "[once]") {
  const World world;
  world.write("ws/policyc.toml", "network.allow = ['wanted.test']\nlimits.timeout = '1m'\n");
  const Outcome outcome = world.policyc({"compile", "--target", "claude"});
  CHECK(outcome.status == 0);
  CHECK(nlohmann::json::parse(outcome.out)["sandbox"]["network"]["allowedDomains"].empty());
  CHECK_THAT(outcome.err, has("policyc trust") && has("policyc.toml:2: LOOSER: limits.timeout"));
}

TEST_CASE("an export for Codex says what to do when a session fails to start", "[once]") {
  const World world;
  const Outcome outcome = world.policyc({"compile", "--target", "codex"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, has("failed to load AGENTS.md instructions") && has("Start it again"));
  CHECK_THAT(outcome.out, has("\".claude\" = \"read\"") && !has("project_doc_max_bytes"));
}

TEST_CASE("an export to a JSON file keeps the settings that a person wrote", "[once]") {
  const World world;
  const std::string file = "ws/.claude/settings.json";
  const auto save = [&](const char* host) {
    return world.policyc({"compile", "--target", "claude", "--allow-host", host, "-o", ".claude/settings.json"});
  };
  const std::string own_rule = R"x({"model": "opus", "permissions": {"deny": ["Bash(rm *)"]}})x";
  world.write(file, own_rule);
  const Outcome refused = save("old.test");
  CHECK(refused.status != 0);
  CHECK_THAT(refused.err, has("settings.json:1: permissions.deny: \"Bash(rm *)\""));
  CHECK(world.read(file) == own_rule);

  world.write(file, R"({"model": "opus", "permissions": {"deny": ["mcp__mail"]}})");
  REQUIRE(save("old.test").status == 0);
  const std::string first = world.read(file);
  CHECK_THAT(save("old.test").err, !has("removed these"));
  CHECK(world.read(file) == first);
  CHECK_THAT(save("new.test").err, has("removed these") && has("old.test"));
  const nlohmann::json settings = nlohmann::json::parse(world.read(file));
  CHECK(settings["model"] == "opus");
  CHECK(settings["permissions"]["deny"].back() == "mcp__mail");
  CHECK(settings["sandbox"]["network"]["allowedDomains"] == nlohmann::json::array({"new.test"}));
}

TEST_CASE("an export replaces a file of Codex's only if nobody has edited it", "[once]") {
  const World world;
  const std::string save = "policyc compile --target codex -o .codex/config.toml --allow-host ";
  world.prepare(cat(save, "old.test; ", save, "new.test; echo '[mcp_servers]' >> .codex/config.toml"));
  CHECK(world.outside(save + "later.test").status != 0);
  CHECK_THAT(world.read("ws/.codex/config.toml"), has("new.test") && has("[mcp_servers]") && !has("old.test"));
}

}  // namespace policyc::test
