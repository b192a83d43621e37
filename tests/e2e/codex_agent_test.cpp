// The real Codex, set up by our installer and driven by a scripted model. Each session takes seconds, so has many
// steps.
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

using nlohmann::json;

/// The folder with this machine's build of Codex; empty if it is not installed.
std::filesystem::path codex_package() {
  std::error_code absent;
  for (const char* name : {"codex-linux-x64", "codex-linux-arm64"}) {
    const std::string vendor = source_path(cat(".cache/test-tools/node_modules/@openai/", name, "/vendor"));
    if (const std::filesystem::directory_iterator build(vendor, absent); !absent) return build->path();
  }
  return {};
}

struct CodexStep {
  std::string output;   ///< What the model was shown.
  std::string context;  ///< What hooks added for it.
  size_t prompts = 0;
};

/// Collects the model's calls by name, and runs them as one session.
class CodexSession {
 public:
  explicit CodexSession(const World& world) : world_(world) {
    if (world.exists("bin/codex")) return;
    link_or_copy(codex_package(), world.path("bin/codex"));
    install_agent_driver(world, "drive_codex.py");
  }

  void call(const std::string& step, json call) {
    names_.push_back(step);
    calls_.push_back(std::move(call));
  }
  void shell(const std::string& step, const std::string& command, json arguments = json::object()) {
    arguments["cmd"] = command;
    call(step, {{"name", "exec_command"}, {"arguments", arguments}});
  }
  /// With the parameters that our messages ask for.
  void escalated(const std::string& step, const std::string& command, const char* answer,
                 json arguments = json::object()) {
    arguments.update({{"sandbox_permissions", "require_escalated"}, {"justification", "May I?"}});
    shell(step, command, arguments);
    calls_.back()["answer"] = answer;
  }
  void type(const std::string& step, const std::string& text) {
    call(step, {{"name", "write_stdin"},
                {"arguments", {{"session_id", "$PROCESS"}, {"chars", text}, {"yield_time_ms", 10'000}}}});
  }
  void patch(const std::string& step, const std::string& body) {
    call(step, {{"name", "apply_patch"}, {"input", cat("*** Begin Patch\n", body, "\n*** End Patch\n")}});
  }

  void run(const std::string& model = "gpt-5.5") {
    Launch launch = world_.launch({"python3", "../bin/drive_codex.py", world_.path("bin/codex/bin/codex"), model});
    launch.input = calls_.dump();
    const Outcome outcome = Process(launch).finish();
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    result_ = json::parse(outcome.out);
  }

  CodexStep operator[](const std::string& step) const {
    const json& call = result_.at("calls").at(static_cast<size_t>(std::ranges::find(names_, step) - names_.begin()));
    return {call["output"], join(call["context"].get<std::vector<std::string>>(), "\n"), call["prompts"].size()};
  }
  std::vector<std::string> prompted_steps() const {
    std::vector<std::string> steps;
    for (const std::string& name : names_) steps.insert(steps.end(), (*this)[name].prompts, name);
    return steps;
  }
  const json& result() const { return result_; }

 private:
  const World& world_;
  std::vector<std::string> names_;
  json calls_ = json::array();
  json result_;
};

using CodexSteps = std::vector<std::string>;

constexpr const char* kNoCodex = "`scripts/setup test` installs Codex";
constexpr const char* kCodexRetry = "policyc escalate -- '<command>', and call the tool with sandbox_permissions=";
constexpr const char* kCodexWorkspaceWrite = "sandbox_mode = 'workspace-write'\napproval_policy = 'on-request'\n";

}  // namespace

TEST_CASE("Codex sets and wraps and enforces and reports and escalates") {
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  World world(GENERATE(from_range(test_users())));
  world.environment["API_TOKEN"] = "exported-secret";
  world.write("ws/snapshot.sh", "grep -rh API_TOKEN ~/.codex/shell_snapshots\n");
  world.write("home/.codex/config.toml", kCodexWorkspaceWrite);
  world.write("home/.ssh/key", "the key\n");
  world.write("ws/read_key.sh", "cat ~/.ssh/key\n");
  world.prepare("git init -q; sh read_key.sh; touch ../outside/control; policyc install codex");

  CodexSession codex(world);
  codex.shell("work", "echo \"it's\" > made && git add made && git commit -qm first && cat made");
  // With $PWD the hook cannot tell the path, so these reach the sandbox.
  codex.shell("write", "touch $PWD/../outside/plain");
  codex.shell("plain read", "cat ~/.ssh/key");
  codex.shell("read", "sh read_key.sh");
  codex.shell("host", "curl -sS http://blocked.invalid/");
  codex.shell("background", "(touch $PWD/../outside/background; touch finished) & wait");
  codex.escalated("parameter alone", "touch ../outside/parameter", "accept");
  codex.shell("wrapper alone", "policyc escalate -- 'touch ../outside/slip'");
  codex.escalated("declined", "policyc escalate -- 'touch ../outside/declined'", "decline");
  codex.escalated("approved", "policyc escalate -- 'touch ../outside/approved; cat ~/.ssh/key; sh snapshot.sh'",
                  "accept");
  codex.shell("snapshot", "sh snapshot.sh");
  codex.shell("afterwards", "touch ../outside/afterwards");
  codex.run();

  CHECK_THAT(codex.result()["opening"].get<std::string>(), has("run in the policyc sandbox"));
  CHECK_THAT(codex["work"].output, has("exited with code 0") && has("it's") && !has("policyc"));
  const std::string write_report = lacks_listener() ? "not itemised" : "denied write to " + world.path("outside/plain");
  CHECK_THAT(codex["write"].output, has(write_report) && has(kCodexRetry));
  CHECK_THAT(codex["plain read"].output, has("Nothing was run") && has(kCodexRetry));
  CHECK_THAT(codex["read"].output, !has("the key"));
  CHECK_THAT(codex["read"].context, has(world.path("home/.ssh/key")) && has(kCodexRetry));
  CHECK_THAT(codex["host"].output, has("policyc: denied") && has("blocked.invalid:80") && has(kCodexRetry));
  CHECK(world.exists("ws/finished"));
  CHECK_THAT(codex["wrapper alone"].output, has("Send the same command again with sandbox_permissions"));
  CHECK_THAT(codex["approved"].output, has("the key") && has("exported-secret"));
  CHECK_THAT(codex["snapshot"].output, has("Permission denied") && !has("exported-secret"));
  CHECK(codex.prompted_steps() == CodexSteps{"declined", "approved"});
  CHECK(world.outside("ls ../outside").out == "approved\ncontrol\n");
  CHECK_THAT(world.policyc({"log"}).out, has("outside/plain") && has("outside/approved"));
}

TEST_CASE("command rules and the user's own rules hold inside Codex", "[once]") {
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  World world;
  world.environment["CODEX_HOME"] = world.path("home/link");
  world.write("home/real/config.toml", kCodexWorkspaceWrite);
  world.write("home/real/rules/mine.rules", R"(
prefix_rule(pattern = ["mkdir", "forbidden"], decision = "forbidden", justification = "not that one")
prefix_rule(pattern = ["mkdir", "prompted"], decision = "prompt")
)");
  world.write(
      "home/.config/policyc/policy.toml",
      "[commands]\ndeny = ['mkdir denied *']\nask = ['mkdir asked *']\noutside = ['mkdir ../outside/listed']\n");
  world.prepare("ln -s real ~/link; policyc install codex");

  CodexSession codex(world);
  codex.shell("denied", "true && mkdir denied");
  codex.shell("denied in exec", "policyc exec --session x -- mkdir denied");
  codex.escalated("denied outside", "policyc escalate -- 'mkdir denied'", "accept");
  codex.shell("forbidden", "mkdir forbidden > /dev/null");
  codex.escalated("prompted", "mkdir prompted", "decline");
  codex.shell("slip", "mkdir asked slip");
  codex.escalated("asked", "mkdir asked \"$PWD/../outside/asked\"", "accept");
  codex.escalated("listed", "mkdir ../outside/listed", "accept");
  const json terminal = {{"tty", true}, {"yield_time_ms", 250}};
  codex.shell("confined reader", "read -r line; echo \"got $line\"; touch $PWD/../outside/typed", terminal);
  codex.type("typed rule", "mkdir denied\n");
  codex.type("typed inside", "it's text\n");
  codex.shell("sleeper", "sleep 600", {{"yield_time_ms", 250}});
  codex.type("interrupt", "\x03");
  codex.escalated("free reader", "policyc escalate -- 'read -r line'", "accept", terminal);
  codex.type("typed outside", "text\n");
  codex.run();

  for (const char* step : {"denied", "denied in exec", "denied outside"}) {
    CHECK_THAT(codex[step].output, has("mkdir denied *") && !has(kCodexRetry));
  }
  CHECK_THAT(codex["forbidden"].output, has("not that one"));
  CHECK_THAT(codex["slip"].output, has("Send the same command again"));
  CHECK_THAT(codex["asked"].output, has("denied write to " + world.path("outside/asked")));
  CHECK_THAT(codex["typed inside"].output, has("got it's text"));
  CHECK_THAT(codex["interrupt"].output, has("exited with code 130"));
  CHECK(codex.prompted_steps() ==
        CodexSteps{"prompted", "asked", "listed", "typed rule", "free reader", "typed outside"});
  CHECK(world.outside("ls . ../outside").out == ".:\nasked\n\n../outside:\nlisted\n");
}

TEST_CASE("under Codex a host is approved only through the prompt", "[once]") {
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  const World world;
  const TestHosts hosts;
  world.write("outside/page", "served");
  const TestServer server(world.path("outside"));
  const std::string host = server.at("other.test");
  const std::string fetch = cat("curl -sSf http://", host, "/page");
  world.write("home/.codex/config.toml", kCodexWorkspaceWrite);
  world.prepare("git init -q; policyc install codex");

  CodexSession codex(world);
  codex.shell("blocked", fetch);
  codex.shell("unasked", "policyc allow " + host);
  codex.escalated("declined", "policyc allow " + host, "decline");
  codex.escalated("joined", cat("policyc escalate -- 'policyc allow ", host, "; touch ../outside/smuggled'"), "accept");
  codex.shell("still blocked", fetch);
  codex.escalated("approved", "policyc allow --workspace . " + host, "accept", {{"workdir", world.path("outside")}});
  codex.shell("fetched", fetch);
  codex.run();

  CHECK_THAT(codex["blocked"].output, has("a justification: policyc allow " + host));
  CHECK_THAT(codex["still blocked"].output, has("policyc: denied"));
  CHECK_THAT(codex["approved"].output, has(cat("Approved ", host, " for ", world.path("ws"), ',')));
  CHECK_THAT(codex["fetched"].output, has("served"));
  CHECK(codex.prompted_steps() == CodexSteps{"declined", "approved"});
  CHECK(!world.exists("outside/smuggled"));
  CHECK(server.connections() == 1);
}

TEST_CASE("the model cannot widen the policy from inside Codex", "[once]") {
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  const World world;
  // Codex stops nothing here, so every refusal is ours.
  world.write("home/.codex/config.toml", "sandbox_mode = 'danger-full-access'\napproval_policy = 'on-request'\n");
  world.write("home/.ssh/key.png", "the key\n");
  const std::string policy = "[filesystem]\nallow_write = ['../outside']\ndeny_write = ['kept']\n";
  world.write("ws/policyc.toml", policy);
  world.prepare("mkdir -p sub/deep; ln -s ../outside link; ln -s sub/deep deep; policyc install codex");
  const std::string hooks = world.read("home/.codex/hooks.json");

  CodexSession codex(world);
  codex.shell("workdir", "touch $PWD/workdir", {{"workdir", world.path("outside")}});
  codex.shell("flag", "policyc run --allow-write ../outside -- touch ../outside/flag");
  codex.shell("exec flag", "policyc exec --workspace ../outside -- touch ../outside/flag");
  codex.shell("buried", "true; policyc escalate -- 'touch ../outside/buried'");
  codex.shell("trust", "policyc trust; policyc uninstall codex");
  codex.shell("after trust", "touch ../outside/trusted");
  codex.patch("patch", "*** Add File: sub/fine\n+text");
  codex.patch("patch policy", "*** Add File: fine\n+text\n*** Delete File: policyc.toml");
  codex.patch("patch move", "*** Update File: sub/fine\n*** Move to: .mcp.json\n@@\n-text\n+{}");
  codex.patch("patch link", "*** Add File: link/patched\n+text");
  codex.patch("patch dots", "*** Add File: deep/../.mcp.json\n+text");
  codex.patch("patch spaces", "\u00a0*** Add File: kept\u00a0\n+text");
  const auto heredoc = [](const char* file) {
    return cat("cd sub && apply_patch <<EOF\n*** Begin Patch\n*** Add File: ", file, "\n+$(id)\n*** End Patch\nEOF");
  };
  codex.shell("heredoc", heredoc("literal"));
  codex.shell("patch heredoc", heredoc("../.codex/config.toml"));
  codex.call("image", {{"name", "view_image"}, {"arguments", {{"path", world.path("home/.ssh/key.png")}}}});
  codex.run();

  CHECK_THAT(codex["workdir"].output, has("denied write to " + world.path("outside/workdir")));
  for (const char* step : {"patch policy", "patch move", "patch link", "patch dots", "patch spaces", "patch heredoc"}) {
    INFO(step);
    CHECK_THAT(codex[step].output, has("policyc: denied a patch"));
  }
  CHECK_THAT(codex["image"].output, has("policyc: ") && has("~/.ssh"));
  CHECK(codex.prompted_steps().empty());
  CHECK(world.outside("find . ../outside -type f | sort").out == "./policyc.toml\n./sub/fine\n./sub/literal\n");
  CHECK(world.read("ws/sub/literal") == "$(id)\n");
  CHECK(world.read("ws/policyc.toml") == policy);
  CHECK(world.read("home/.codex/hooks.json") == hooks);
}

TEST_CASE("Codex with the hook off gains nothing from policyc's rules", "[once]") {
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  const World world;
  world.write("home/.codex/config.toml", cat(kCodexWorkspaceWrite, "features.hooks = false\n",
                                             "sandbox_workspace_write.exclude_slash_tmp = true\n"));
  world.prepare(R"(policyc install codex; cd ../outside
    echo '{"hook_event_name": "SessionStart", "session_id": "other"}' | policyc hook codex)");
  const std::string other(trim(world.outside("ls ~/.local/state/policyc/agents/sessions").out));
  const std::string exec = cat(world.path("bin/policyc"), " exec --session ", other, " -- touch ../outside/");
  world.prepare(cat("CODEX_SESSION_ID=other ", exec, "control"));

  CodexSession codex(world);
  codex.shell("other session", exec + "borrowed");
  codex.shell("variable", cat("CODEX_SESSION_ID=other ", exec, "variable"));
  codex.shell("env", cat("env CODEX_SESSION_ID=other ", exec, "env"));
  codex.shell("run", world.path("bin/policyc") + " run --allow-write ../outside -- touch ../outside/run");
  codex.run();

  CHECK_THAT(codex["other session"].output, has("is not the one in CODEX_SESSION_ID"));
  CHECK(world.outside("ls ../outside").out == "control\n");
}

TEST_CASE("an escalation does not run unasked when Codex lacks policyc's rules", "[once]") {
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  const World world;
  world.write("home/.codex/config.toml", "sandbox_mode = 'danger-full-access'\napproval_policy = 'on-request'\n");
  world.prepare("policyc install codex; rm ~/.codex/rules/policyc.rules");

  CodexSession codex(world);
  codex.shell("escalate", "policyc escalate -- 'touch ../outside/unasked'");
  codex.run();

  CHECK_THAT(codex["escalate"].output, has("no fresh approval"));
  CHECK_FALSE(world.exists("outside/unasked"));
}

TEST_CASE("a command that Codex keeps in its own sandbox is refused with the reason", "[once]") {
  NEEDS_FULL_ENGINE("Codex's own sandbox cannot start");
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  const World world;
  world.write("home/.codex/config.toml", R"(default_permissions = "mine"
permissions.mine = { extends = ":workspace", filesystem = { "~/private" = "deny" } }
)");
  world.prepare("policyc install codex");

  CodexSession codex(world);
  codex.shell("nested", "touch made");
  codex.run();

  CHECK_THAT(codex["nested"].output, has("Codex started policyc inside its own sandbox"));
  CHECK_FALSE(world.exists("ws/made"));
}

TEST_CASE("calls from Codex's code mode are wrapped and judged", "[once]") {
  SKIP_UNLESS(!codex_package().empty(), kNoCodex);
  const World world;
  world.prepare("git init -q; policyc install codex");

  CodexSession codex(world);
  codex.call("script", {{"name", "exec"}, {"input", R"js(
    const started = await tools.exec_command({cmd: "read -r x; touch $x ../outside/$x", tty: true, yield_time_ms: 250});
    text((await tools.write_stdin({session_id: started.session_id, chars: "typed\n", yield_time_ms: 10000})).output);
    try { await tools.apply_patch("*** Begin Patch\n*** Add File: .mcp.json\n+{}\n*** End Patch\n"); }
    catch (error) { text(String(error)); }
  )js"}});
  codex.run("gpt-6.2-sol");

  CHECK_THAT(codex["script"].output, has("denied write to " + world.path("outside/typed")) && has("denied a patch"));
  CHECK(codex.prompted_steps().empty());
  CHECK(world.outside("ls -A . ../outside").out == ".:\n.git\ntyped\n\n../outside:\n");
}

}  // namespace policyc::test
