// The Codex adapter and its installer, given recorded events. codex_agent_test.cpp has the real Codex.
#include <nlohmann/json.hpp>

#include "base/file_view.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

using nlohmann::json;

json recorded_codex_event(const World& world, const std::string& name) {
  std::string text = *read_file(source_path(cat("tests/agents/codex_payloads/", name, ".json")), 1 << 20);
  constexpr std::string_view kRecordedProject = "/home/dev/project";
  for (size_t at = 0; (at = text.find(kRecordedProject)) != std::string::npos;) {
    text.replace(at, kRecordedProject.size(), world.path("ws"));
  }
  return json::parse(text);
}

/// The `hookSpecificOutput`, or an empty object for silence.
json codex_hook_answer(const World& world, const std::string& input) {
  const Outcome outcome = world.policyc({"hook", "codex"}, input);
  REQUIRE(outcome.status == 0);
  return outcome.out.empty() ? json::object() : json::parse(outcome.out).at("hookSpecificOutput");
}

json codex_hook_answer(const World& world, const std::string& recording, const std::string& key,
                       const std::string& value) {
  json event = recorded_codex_event(world, recording);
  event["tool_input"][key] = value;
  return codex_hook_answer(world, event.dump());
}

std::string codex_denial_in(const json& answer) {
  INFO(answer.dump());
  CHECK(answer.value("hookEventName", "") == "PreToolUse");
  CHECK(answer.value("permissionDecision", "") == "deny");
  return answer.value("permissionDecisionReason", "");
}

std::string codex_rewrite_of(const World& world, const std::string& command) {
  const json answer = codex_hook_answer(world, "pre_tool_use.bash", "command", command);
  INFO(answer.dump());
  REQUIRE(answer.at("permissionDecision") == "allow");
  return answer.at("updatedInput").at("command");
}

/// Runs a command with the variable that Codex would give it.
Outcome run_as_codex_would(const World& world, const std::string& command) {
  const std::string id = recorded_codex_event(world, "pre_tool_use.bash")["session_id"];
  return world.outside(cat("export CODEX_SESSION_ID=", id, '\n', command));
}

}  // namespace

TEST_CASE("each recorded Codex event gets its answer") {
  const World world;
  const auto recordings = disk().list(source_path("tests/agents/codex_payloads"));
  REQUIRE(recordings->size() > 30);
  for (const FolderEntry& entry : *recordings) {
    const std::string name = entry.name.substr(0, entry.name.rfind('.'));
    const json event = recorded_codex_event(world, name);
    const json answer = codex_hook_answer(world, event.dump());
    INFO(name << ": " << answer.dump());
    if (name == "session_start") {
      CHECK_THAT(answer.value("additionalContext", ""), has("policyc escalate -- '<command>'"));
    } else if (name == "pre_tool_use.bash_apply_patch_heredoc") {
      CHECK(answer.at("updatedInput") == event["tool_input"]);
    } else if (name == "pre_tool_use.bash_require_escalated") {  // It plainly writes outside the workspace.
      CHECK_THAT(answer.value("permissionDecisionReason", ""),
                 has("outside the writable folders") && has("policyc escalate"));
    } else if (name.starts_with("pre_tool_use") && event["tool_name"] == "Bash") {
      CHECK(answer.at("updatedInput").value("command", "").starts_with(world.path("bin/policyc") + " exec --session "));
    } else {
      CHECK(answer.empty());
    }
  }
}

TEST_CASE("bad input to the Codex hook gets a well-formed denial") {
  const World world;
  const std::string good = recorded_codex_event(world, "pre_tool_use.bash").dump();
  const auto changed = [&](const char* pointer, const json& value) {
    json event = json::parse(good);
    event[json::json_pointer(pointer)] = value;
    return event.dump();
  };
  const std::vector<std::string> inputs = {"",
                                           "{}",
                                           "[]",
                                           "\xff\xfe",
                                           good.substr(0, good.size() / 2),
                                           std::string(100'000, '['),
                                           std::string(17 << 20, ' '),
                                           changed("/tool_input", nullptr),
                                           changed("/tool_input/command", {"ls"}),
                                           changed("/tool_name", 1),
                                           changed("/session_id", nullptr),
                                           changed("/cwd", "relative"),
                                           changed("/tool_input/command", std::string("a\0b", 3)),
                                           changed("/tool_input/command", std::string(2 << 20, 'a')),
                                           changed("/tool_input/command", "policyc escalate -- 'true'; id"),
                                           changed("/tool_input/command", "policyc escalate -- \"$(id)\""),
                                           changed("/tool_input/command", "policyc exec --allow-write / -- true")};
  for (const std::string& input : inputs) {
    INFO(printable(input.substr(0, 500)));
    CHECK(codex_denial_in(codex_hook_answer(world, input)).starts_with("policyc: "));
  }

  world.write("ws/policyc.toml", "[filesystem]\ndeny_raed = []\n");
  CHECK_THAT(codex_denial_in(codex_hook_answer(world, good)), has("policyc.toml:2"));
  const json prompt = recorded_codex_event(world, "permission_request.write_stdin");
  CHECK(codex_hook_answer(world, prompt.dump()).at("decision").at("behavior") == "deny");
}

TEST_CASE("a script survives being wrapped for Codex") {
  const World world;
  for (const std::string script : {"'echo' 'it'\\''s' \"$((1 + 2))\" '\\n' é", "cat <<'E'\n$a 'b'\nE\nexit 7",
                                   "[ a = b ]", "-x 2>/dev/null", "", "# nothing"}) {
    INFO(script);
    const Outcome direct = Process(world.launch({"bash", "-c", "--", script})).finish();
    const Outcome wrapped = run_as_codex_would(world, codex_rewrite_of(world, script));
    CHECK(wrapped.out == direct.out);
    CHECK(wrapped.status == direct.status);
  }
  const std::string wrapped = codex_rewrite_of(world, "echo 'a b'");
  CHECK(codex_rewrite_of(world, wrapped) == wrapped);
  CHECK(codex_rewrite_of(world, "policyc exec --session other -- echo \"a b\"") == wrapped);
}

TEST_CASE("an escalation under Codex runs once for each prompt") {
  const World world;
  const std::string command = codex_rewrite_of(world, "policyc escalate -- 'echo x >> ../outside/file'");
  const auto prompt = [&] {
    CHECK(codex_hook_answer(world, "permission_request.bash_require_escalated", "command", command).empty());
  };
  CHECK_THAT(run_as_codex_would(world, command).err, has("no fresh approval"));
  prompt();
  CHECK(run_as_codex_would(world, command + "2").status == 125);
  CHECK(run_as_codex_would(world, command).status == 0);
  CHECK(run_as_codex_would(world, command).status == 125);

  prompt();  // Declined, and then the model sends it again.
  REQUIRE(codex_rewrite_of(world, command) == command);
  CHECK(run_as_codex_would(world, command).status == 125);
  CHECK(world.read("outside/file") == "x\n");
}

TEST_CASE("a policy can forbid escalation under Codex") {
  const World world;
  world.write("home/.config/policyc/policy.toml", "[commands]\nescalate = false\noutside = ['touch *']\n");
  CHECK_THAT(codex_denial_in(codex_hook_answer(world, "pre_tool_use.bash", "command", "policyc escalate -- true")),
             has("commands.escalate = false"));
  const Outcome outcome = run_as_codex_would(world, codex_rewrite_of(world, "touch $PWD/../outside/file"));
  CHECK_THAT(outcome.err, has(lacks_listener() ? "Read-only" : "denied write") && !has("policyc escalate"));
}

TEST_CASE("installing for Codex twice and uninstalling keeps the user's settings") {
  const World world;
  const std::string config = "# mine\nmodel = 'x' # why\n\n[features]\n# none yet\n";
  const std::string hooks =
      "{\n  \"hooks\": {\n    \"PreToolUse\": [\n      {\"hooks\": [{\"type\": \"command\", "
      "\"command\": \"mine\"}]}\n    ]\n  }\n}\n";
  world.write("home/.codex/config.toml", config);
  world.write("home/.codex/hooks.json", hooks);
  CHECK_THAT(world.policyc({"install", "codex"}).out, has("hooks.json:pre_tool_use:1:0"));
  CHECK(world.read("home/.codex/config.toml").starts_with(config));
  CHECK_THAT(world.read("home/.codex/rules/policyc.rules"), has(world.path("bin/policyc")) && !has("\"run\""));
  CHECK(world.policyc({"install", "codex"}).out == "Already installed.\n");
  CHECK(world.policyc({"uninstall", "codex"}).status == 0);
  CHECK(world.read("home/.codex/config.toml") == config);
  CHECK(world.read("home/.codex/hooks.json") == hooks);
  CHECK_FALSE(world.exists("home/.codex/rules/policyc.rules"));
  CHECK(world.policyc({"uninstall", "codex"}).out == "Nothing to remove.\n");
}

TEST_CASE("a user's later Codex hook stays trusted when ours is removed or moved") {
  const World world;
  world.prepare("policyc install codex");
  json hooks = json::parse(world.read("home/.codex/hooks.json"));
  hooks["hooks"]["PreToolUse"].push_back({{"hooks", {{{"type", "command"}, {"command", "mine"}}}}});
  world.write("home/.codex/hooks.json", hooks.dump(2));
  const auto trust = [&](int group) {
    return cat("[hooks.state.\"", world.path("home/.codex/hooks.json"), ":pre_tool_use:", group,
               ":0\"]\ntrusted_hash = \"mine\"\n");
  };
  world.write("home/.codex/config.toml", cat(world.read("home/.codex/config.toml"), '\n', trust(1)));

  world.prepare("cp ../bin/policyc ../outside/policyc; ../outside/policyc install codex");
  CHECK_THAT(world.read("home/.codex/config.toml"), has(trust(0)));
  CHECK_THAT(world.read("home/.codex/hooks.json"), !has("bin/policyc"));
  CHECK_THAT(world.outside("../outside/policyc doctor").out, has("ok       codex"));
  world.prepare("policyc uninstall codex");
  CHECK(trim(world.read("home/.codex/config.toml")) == trim(trust(0)));
}

TEST_CASE("the Codex installer changes nothing where it could not work") {
  const World world;
  world.prepare("mkdir '../a b'; cp ../bin/policyc '../a b'");
  CHECK_THAT(world.outside("'../a b/policyc' install codex").err, has("needs quoting"));
  world.write("home/.codex/config.toml", "a = 1\nb =\n");
  CHECK_THAT(world.policyc({"install", "codex"}).err, has("config.toml:2"));
  CHECK(world.outside("ls ~/.codex").out == "config.toml\n");
}

TEST_CASE("doctor says why the Codex hook would not take effect") {
  const auto [damage, finding] = GENERATE(table<std::string, std::string>({
      {"sed -i 's/sha256:./sha256:x/' ~/.codex/config.toml", "PreToolUse hook is not trusted"},
      {"echo 'enabled = false' >> ~/.codex/config.toml", "hook is switched off"},
      {"sed -i 's/block/allow/' ~/.codex/hooks.json", "PreToolUse hook is missing, changed"},
      {"echo '// note' >> ~/.codex/hooks.json", "is not plain JSON"},
      {"rm ~/.codex/rules/policyc.rules", "the rules are missing"},
      {"sed -i '1i features.hooks = false' ~/.codex/config.toml", "home/.codex/config.toml:1: features.hooks = false"},
      {"mkdir .codex; echo 'features.hooks = false' > .codex/config.toml", "ws/.codex/config.toml:1: features.hooks"},
      {R"(mkdir .codex; printf '%s\n' 'default_permissions = "a"' 'permissions.a.extends = "b"' \
          'permissions.b.filesystem."~/x" = "deny"' > .codex/config.toml)",
       "config.toml:3: a permission profile"},
  }));
  const World world;
  world.prepare("policyc install codex");
  CHECK_THAT(world.policyc({"doctor"}).out, has("ok       codex"));
  world.prepare(damage);
  CHECK_THAT(world.policyc({"doctor"}).out, has(finding));
}

}  // namespace policyc::test
