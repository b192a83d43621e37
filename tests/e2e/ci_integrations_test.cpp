// The examples in integrations/ for CI and MCP, each run as its host would run it.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

using namespace policyc;
using namespace policyc::test;

namespace {

std::string checkout_file(std::string_view relative) { return *read_file(source_path(relative), 1 << 20); }

/// A repository whose policy extends another file, and a pull request against it.
class PullRequest : public World {
 public:
  PullRequest() {
    for (const char* name : {"action.yml", "judge.sh"}) {
      write(cat("outside/action/", name), checkout_file(cat("integrations/github/", name)));
    }
    write("outside/run_action.py", checkout_file("tests/support/run_action.py"));
    write("home/origin/policyc.toml", "extends = [\"policy/team.toml\"]\n");
    write("home/origin/policy/team.toml",
          "[network]\nallow = [\"a.test:443\", \"b.test:443\"]\n[filesystem]\ndeny_write = [\"migrations\"]\n");
    write("home/origin/.gitattributes", "policy export-ignore\n");
    prepare("cd ~/origin; git init -q -b main; git add -A; git commit -qm base");
    environment["RUNNER_TEMP"] = path("tmp");
  }

  void change_base(const std::string& script) const {
    prepare(cat("cd ~/origin\n", script, "\ngit add -A; git commit -qm base"));
  }

  /// Runs the action in a shallow clone that holds only the change.
  Outcome judge(const std::string& change, const std::vector<std::string>& settings = {}) const {
    prepare(cat("cd ~/origin; git checkout -qB change main\n", change, R"(
      git add -A; git commit -q --allow-empty -m change; git checkout -q main
      cd ../../ws; find . -mindepth 1 -delete
      git -c protocol.file.allow=always clone -q --depth=1 --recurse-submodules -b change file://$HOME/origin .)"));
    std::vector<std::string> argv{"/usr/bin/python3", path("outside/run_action.py"), path("outside/action"),
                                  "inputs.policyc=" + path("bin/policyc"), "github.base_ref=main"};
    argv.insert(argv.end(), settings.begin(), settings.end());
    Outcome outcome = Process(launch(argv)).finish();
    UNSCOPED_INFO(outcome.out << outcome.err);
    return outcome;
  }

  static bool can_run() { return Process({{"/usr/bin/python3", "-c", "import yaml"}}).finish().status == 0; }
};

}  // namespace

TEST_CASE("the action passes a tightened policy, and fails a widened one unless that is accepted", "[once]") {
  SKIP_UNLESS(PullRequest::can_run(), "python3-yaml is not installed");
  const PullRequest request;
  CHECK(request.judge(R"(sed -i 's/, "b.test:443"//' policy/team.toml)").status == 0);
  CHECK_THAT(request.read("tmp/outputs"), has("widened=false"));
  const std::string sarif = request.outside(R"sh(cat "$(sed -n 's/^sarif-file=//p' ../tmp/outputs)")sh").out;
  CHECK(nlohmann::json::parse(sarif).at("version") == "2.1.0");
  CHECK(request.outside("git status --porcelain").out == "");

  const std::string widening = "sed -i s/b.test/new.test/ policy/team.toml";
  CHECK(request.judge(widening).status == 1);
  CHECK_THAT(request.read("tmp/summary"), has("### policyc diff: wider than the base\n") && has("new.test"));
  CHECK(request.judge(widening, {"inputs.accept-widening=true"}).status == 0);
  CHECK_THAT(request.read("tmp/outputs"), has("widened=true"));
  CHECK(request.judge(widening + "; git add -A; git commit -qm wide; git tag base", {"github.base_ref=base"}).status ==
        1);
  CHECK(request.judge(cat("sed -i s,migrations,", request.path("ws/migrations"), ", policy/team.toml")).status == 1);
  CHECK_THAT(request.read("tmp/summary"), has("WORKSPACE/migrations"));
  CHECK(request.judge(widening, {"github.base_ref="}).status == 0);
  CHECK_THAT(request.read("tmp/summary"), has("diff: skipped"));
}

TEST_CASE("the action fails an invalid policy and a failed expectation, even if widening is accepted", "[once]") {
  SKIP_UNLESS(PullRequest::can_run(), "python3-yaml is not installed");
  const PullRequest request;
  const auto expecting = [](const char* decision) {
    return cat(R"(printf '[[test]]\nwrite = "migrations/1.sql"\nexpect = ")", decision, R"("\n' >>policyc.toml)");
  };
  CHECK(request.judge(expecting("deny")).status == 0);
  CHECK(request.judge(expecting("allow"), {"inputs.accept-widening=true"}).status == 1);
  CHECK_THAT(request.read("tmp/summary"), has("policyc test: failed") && has("migrations/1.sql"));
  CHECK(request.judge("git rm -q policy/team.toml", {"inputs.accept-widening=true"}).status == 1);
  CHECK_THAT(request.read("tmp/summary"), has("policyc check: failed"));
  CHECK(request.judge("", {"inputs.policy=misspelt.toml"}).status == 1);
}

TEST_CASE("the action compares a policy that is deleted, added, turned into JSON or kept in a submodule", "[once]") {
  SKIP_UNLESS(PullRequest::can_run(), "python3-yaml is not installed");
  const PullRequest request;
  CHECK(request.judge(R"(rm policyc.toml; echo '{"extends": ["policy/team.toml"]}' >policyc.json)").status == 0);
  CHECK(request.judge("rm policyc.toml").status == 1);
  CHECK_THAT(request.read("tmp/summary"), has("migrations"));

  request.change_base("rm policyc.toml");
  CHECK(request.judge(R"(echo 'filesystem.deny_read = ["private"]' >policyc.toml)").status == 0);
  CHECK(request.judge(R"(echo 'network.allow = ["new.test"]' >policyc.toml)").status == 1);

  request.change_base(R"(git init -q ../team; cp policy/team.toml ../team
    (cd ../team; git add -A; git commit -qm team)
    git -c protocol.file.allow=always submodule -q add file://$HOME/team team
    echo 'extends = ["team/team.toml"]' >policyc.toml)");
  CHECK(request.judge("").status == 0);
  CHECK(request
            .judge(R"((cd ../team; sed -i s/b.test/new.test/ team.toml; git commit -qam wider)
    git -C team pull -q)")
            .status == 1);
  CHECK_THAT(request.read("tmp/summary"), has("new.test"));
}

TEST_CASE("the action takes branch names and a policy's text as text", "[once]") {
  SKIP_UNLESS(PullRequest::can_run(), "python3-yaml is not installed");
  const PullRequest request;
  const std::string branch = "a\"$(>ran)`>ran`'";
  request.prepare("git -C ~/origin branch " + shell_word(branch));
  CHECK(request.judge("", {"github.base_ref=" + branch}).status == 0);
  CHECK_FALSE(request.exists("ws/ran"));

  const Outcome outcome =
      request.judge(R"(echo 'x ##[error]planted ```' >policyc.toml)", {"github.base_ref=a\n::error::b"});
  CHECK(outcome.status == 1);
  CHECK(outcome.err.empty());
  CHECK_THAT(outcome.out, has("planted") && has("::error::b"));
  const std::vector<std::string_view> log = split(outcome.out, '\n');
  REQUIRE(log.front().starts_with("::stop-commands::"));
  CHECK(log.back() == cat("::", log.front().substr(17), "::"));
  const std::string summary = request.read("tmp/summary");
  for (const std::string_view line : split(summary, '\n')) {
    CHECK((line.starts_with("### policyc") || line.starts_with("    ")));
  }
}

TEST_CASE("the example workflow passes actionlint, with the action's real inputs and outputs", "[once]") {
  const std::string actionlint = source_path(".cache/actionlint/bin/actionlint");
  SKIP_UNLESS(std::filesystem::exists(actionlint), "scripts/setup fetches actionlint only where there is micromamba");
  const World world(getuid());
  world.write("ws/action/action.yml", checkout_file("integrations/github/action.yml"));
  world.write("ws/.github/workflows/example.yml", checkout_file("integrations/github/workflow.yml"));
  // actionlint reads an action's description only if it is in the same repository.
  world.prepare(R"(git init -q; cd .github/workflows
    sed 's|uses: OWNER/.*|uses: ./action|' example.yml >local.yml)");
  const Outcome outcome = world.outside(shell_word(actionlint));
  CHECK(outcome.out + outcome.err == "");
  CHECK(outcome.status == 0);
  world.prepare("sed -i s/accept-widening/misspelt/ .github/workflows/local.yml");
  CHECK_THAT(world.outside(shell_word(actionlint)).out, has("misspelt"));
}

TEST_CASE("pre-commit stops a commit with an invalid policy or a failed expectation", "[once]") {
  SKIP_UNLESS(have_program("pre-commit"), "pre-commit is not installed");
  const World world;
  world.write("home/policyc/.pre-commit-hooks.yaml", checkout_file(".pre-commit-hooks.yaml"));
  world.write("ws/.pre-commit-config.yaml", checkout_file("integrations/pre-commit/pre-commit-config.yaml"));
  world.prepare(R"((cd ~/policyc; git init -q; git add -A; git commit -qm hooks; git tag v0.1.0)
    git config --global url.file://$HOME/.insteadOf https://git.example/
    git init -q; pre-commit install)");
  const auto commit = [&](const std::string& policy) {
    world.write("ws/policyc.toml", policy);
    return world.outside("git add -A && git commit -qm policy 2>&1");
  };
  const std::string expectation = "[[test]]\nwrite = \"migrations/1.sql\"\nexpect = \"deny\"\n";
  CHECK_THAT(commit("filesystem.deny_wirte = []\n").out, has("hook id: policyc-check") && has("deny_write"));
  CHECK_THAT(commit(expectation).out, has("hook id: policyc-test") && !has("hook id: policyc-check"));
  CHECK(world.outside("git rev-parse HEAD").status != 0);
  const Outcome passed = commit("filesystem.deny_write = [\"migrations\"]\n" + expectation);
  INFO(passed.out);
  CHECK(passed.status == 0);
}

TEST_CASE("the example .mcp.json starts the real filesystem server inside the sandbox", "[once]") {
  const std::string tools = source_path(".cache/test-tools/node_modules/.bin");
  SKIP_UNLESS(have_program("node") && std::filesystem::exists(tools + "/mcp-server-filesystem"),
              "the filesystem MCP server is not installed");
  World world(getuid());  // Another user may be unable to enter the checkout.
  world.environment["PATH"] += ':' + tools;
  const std::string example = checkout_file("integrations/mcp/example.mcp.json");
  world.write("ws/.mcp.json", example);
  world.write("ws/.env", "the-secret");
  const nlohmann::json server = nlohmann::json::parse(example).at("mcpServers").at("files");
  std::vector<std::string> argv = server.at("args");
  argv.insert(argv.begin(), server.at("command").get<std::string>());

  const auto converse = [&](std::vector<std::string> command) {
    Launch how = world.launch(std::move(command));
    how.input = R"({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18",)"
                R"( "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}})"
                "\n"
                R"({"jsonrpc": "2.0", "method": "notifications/initialized"})"
                "\n";
    int id = 1;
    for (const auto& [tool, file] :
         {std::pair{"write_file", "notes"}, {"write_file", ".mcp.json"}, {"read_text_file", ".env"}}) {
      how.input += cat(R"({"jsonrpc": "2.0", "id": )", ++id, R"(, "method": "tools/call", "params": {"name": ")", tool,
                       R"(", "arguments": {"content": "new", "path": )", in_quotes(world.path("ws/") + file), "}}}\n");
    }
    const Outcome outcome = Process(how).finish();
    INFO(outcome.out << outcome.err);
    const std::vector<std::string_view> answers = split(outcome.out, '\n');
    CHECK(answers.size() == 4);
    for (const std::string_view answer : answers) CHECK(nlohmann::json::accept(answer));
    return outcome.out;
  };
  CHECK_THAT(converse(argv), has("EACCES") && !has("the-secret"));
  CHECK(world.read("ws/notes") == "new");
  CHECK(world.read("ws/.mcp.json") == example);

  CHECK_THAT(converse({"mcp-server-filesystem", "."}), has("the-secret"));
  CHECK(world.read("ws/.mcp.json") == "new");
}
