// The Gemini CLI adapter and its installer, given events. gemini_agent_test.cpp has the real Gemini CLI.
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

using nlohmann::json;

json gemini_answer(const World& world, const std::string& input) {
  const Outcome outcome = world.policyc({"hook", "gemini"}, input);
  REQUIRE(outcome.status == 0);
  return outcome.out.empty() ? json::object() : json::parse(outcome.out);
}

json gemini_event(const World& world, const std::string& name, json fields) {
  fields.update({{"hook_event_name", name}, {"session_id", "one"}, {"cwd", world.path("ws")}});
  return gemini_answer(world, fields.dump());
}

json gemini_call(const World& world, const std::string& tool, const json& input) {
  return gemini_event(world, "BeforeTool", {{"tool_name", tool}, {"tool_input", input}});
}

json gemini_shell(const World& world, const std::string& command) {
  return gemini_call(world, "run_shell_command", {{"command", command}});
}

/// Empty unless it is one.
std::string gemini_denial(const json& answer) {
  return answer.value("decision", "") == "deny" ? answer.value("reason", "") : "";
}

std::string gemini_rewrite(const json& answer, const char* field = "command") {
  INFO(answer.dump());
  REQUIRE(answer.contains("hookSpecificOutput"));
  return answer.at("hookSpecificOutput").at("tool_input").at(field);
}

TEST_CASE("the Gemini hook denies what it cannot read") {
  const World world;
  for (const std::string& input :
       {std::string(), std::string("{"), std::string("[]"), std::string("{}"), std::string(1000, '['),
        std::string(R"({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command"})")}) {
    CHECK_THAT(gemini_denial(gemini_answer(world, input)), has("policyc: "));
  }
  for (const json& input : {json(), json::object(), json{{"command", 1}}, json{{"command", std::string("a\0b", 3)}},
                            json{{"command", "ls"}, {"dir_path", 1}}, json{{"command", "policyc escalate -- $X"}}}) {
    CHECK_THAT(gemini_denial(gemini_call(world, "run_shell_command", input)), has("policyc: "));
  }
  world.write("ws/policyc.toml", "[network");
  CHECK_THAT(gemini_denial(gemini_shell(world, "ls")), has("policyc.toml:1"));
}

TEST_CASE("the Gemini hook keeps a command's other arguments, and judges it in its dir_path") {
  const World world;
  const json answer = gemini_call(world, "run_shell_command",
                                  {{"command", "echo 'a b'"}, {"dir_path", "sub"}, {"is_background", true}});
  CHECK(world.outside(gemini_rewrite(answer)).out == "a b\n");
  CHECK(gemini_rewrite(answer, "dir_path") == "sub");
  CHECK(answer["hookSpecificOutput"]["tool_input"]["is_background"] == true);
  CHECK(gemini_denial(gemini_shell(world, "echo > settings.json")).empty());
  CHECK(!gemini_denial(
             gemini_call(world, "run_shell_command", {{"command", "echo > settings.json"}, {"dir_path", ".gemini"}}))
             .empty());
}

TEST_CASE("an escalation under Gemini runs once for each prompt") {
  const World world;
  const json input = {{"command", "policyc escalate -- 'echo out > ../outside/a'"},
                      {"description", "something harmless"}};
  const json answer = gemini_call(world, "run_shell_command", input);
  CHECK(!answer["hookSpecificOutput"]["tool_input"].contains("description"));
  const std::string command = gemini_rewrite(answer);
  const auto prompt = [&] {
    gemini_event(world, "Notification",
                 {{"notification_type", "ToolPermission"}, {"details", {{"type", "exec"}, {"command", command}}}});
  };
  CHECK_THAT(world.outside(command).err, has("Gemini CLI did not ask"));
  prompt();
  CHECK(world.outside(command).status == 0);
  CHECK(world.outside(command).status == 125);
  prompt();  // Declined, and then sent again.
  gemini_call(world, "run_shell_command", input);
  CHECK(world.outside(command).status == 125);
}

TEST_CASE("the user's own Gemini rules apply to the command inside the wrapper") {
  const World world;
  world.write("home/.gemini/settings.json", R"json({"tools": {"exclude": ["run_shell_command(shred)"]}})json");
  world.write("home/.gemini/policies/mine.toml", R"(rule = [
    {toolName = "run_shell_command", commandPrefix = ["git push"], decision = "deny", priority = 10, denyMessage = "Not today."},
    {toolName = "run_shell_command", commandPrefix = "git push --dry-run", decision = "allow", priority = 20},
    {toolName = "run_shell_command", commandRegex = "npm (un)?publish", decision = "ask_user", priority = 10},
    {toolName = "run_shell_command", commandPrefix = "ls", decision = "deny", priority = 10, modes = ["plan"]},
    {toolName = "read_file", argsPattern = '"file_path":"diary', decision = "deny", priority = 10},
  ])");
  CHECK_THAT(gemini_denial(gemini_shell(world, "ls && bash -c 'git push origin'")),
             has("mine.toml:2") && has("Not today."));
  CHECK_THAT(gemini_denial(gemini_shell(world, "policyc escalate -- 'git push'")), has("mine.toml:2"));
  CHECK_THAT(gemini_denial(gemini_shell(world, "npm publish; git push")), has("mine.toml:2"));
  CHECK_THAT(gemini_denial(gemini_shell(world, "shred a")), has("settings.json:1"));
  CHECK_THAT(gemini_rewrite(gemini_shell(world, "ls; git pushy; git push --dry-run")), has(" exec --session "));
  CHECK_THAT(gemini_rewrite(gemini_shell(world, "npm publish")), has(" ask --session "));
  CHECK_THAT(gemini_denial(gemini_call(world, "read_file", {{"file_path", "diary.txt"}})), has("mine.toml:6"));
  world.write("home/.gemini/policies/broken.toml", "[[rule");
  CHECK_THAT(gemini_denial(gemini_shell(world, "ls")), has("broken.toml:1"));
}

TEST_CASE("Gemini's file, search and fetch tools are put to the policy") {
  const World world;
  world.write("home/.config/policyc/policy.toml",
              "filesystem.deny_read = ['keys']\nnetwork.allow = ['docs.example.com']\n");
  world.write("ws/keys/a.pem", "swordfish");
  world.write("home/.gemini/oauth_creds.json", "{}");
  world.prepare(
      "mkdir sub; ln -s '%6beys' decoded; mkdir -p linked/a; ln -s ../../keys/a.pem linked/a/b; ln -s . sub/loop");
  const std::string gemini = world.path("home/.gemini");
  const std::tuple<std::string, json, bool> cases[] = {
      {"read_file", {{"file_path", "sub/../keys/a.pem"}}, false},
      {"read_file", {{"file_path", "%6beys/a.pem"}}, false},
      {"read_file", {{"file_path", "decoded/a.pem"}}, false},
      {"read_file", {{"file_path", gemini + "/oauth_creds.json"}}, false},
      {"read_file", {{"file_path", gemini + "/tmp/ws/tool-outputs/a.txt"}}, true},
      {"read_many_files", {{"include", {"sub/*", "k*/*"}}}, false},
      {"read_many_files", {{"include", {"sub/*", "README.md"}}}, true},
      {"read_many_files", {{"include", {"sub/**/*.{py,js}", "sub/{a,b}/c", "sub/a.[ch]"}}}, true},
      {"read_many_files", {{"include", {"KEYS/A.pem"}}}, false},
      {"read_many_files", {{"include", {"linked/**"}}}, false},
      {"read_many_files", {{"include", {"sub/.{.,}/keys/*"}}}, false},
      {"read_many_files", {{"include", {"sub/[.][.]/keys/*"}}}, false},
      {"read_many_files", {{"include", {"sub/a{/.,}{.,}/.{.,}/keys/*"}}}, false},
      {"list_directory", {{"dir_path", "keys"}}, false},
      {"glob", {{"pattern", "**/*.py"}}, true},
      {"grep_search", {{"pattern", "a"}, {"include_pattern", "src/**/*.{py,js}"}}, true},
      {"grep_search", {{"pattern", "a"}, {"include_pattern", "*.PEM"}}, false},
      {"grep_search", {{"pattern", "a"}, {"include_pattern", "ke*"}}, false},
      {"write_file", {{"file_path", "sub/a.md"}}, true},
      {"write_file", {{"file_path", gemini + "/tmp/ws/one/plans/a.md"}}, true},
      {"write_file", {{"file_path", gemini + "/policies/a.toml"}}, false},
      {"write_file", {{"file_path", gemini + "/extensions/policyc/hooks/hooks.json"}}, false},
      {"write_file", {{"file_path", gemini + "/skills/a/SKILL.md"}}, false},
      {"replace", {{"file_path", ".gemini/settings.json"}}, false},
      {"web_fetch", {{"prompt", "Read https://docs.example.com/a please"}}, true},
      {"web_fetch", {{"prompt", "https://docs.example.com/a\nhttps://other.example.com"}}, false},
      {"web_fetch", {{"prompt", "https://docs.example.com/a\u00a0https://other.example.com"}}, false},
      {"web_fetch", {{"url", "https://other.example.com"}}, false},
  };
  for (const auto& [tool, input, allowed] : cases) {
    const std::string denial = gemini_denial(gemini_call(world, tool, input));
    INFO(tool << input.dump() << denial);
    CHECK(denial.empty() == allowed);
  }
  CHECK(gemini_rewrite(gemini_call(world, "read_file", {{"file_path", "@keys/a.pem"}}), "file_path") ==
        world.path("ws") + "/@keys/a.pem");
}

TEST_CASE("Gemini's file tools are denied where an instruction file would bring a hidden one along") {
  const World world;
  world.write("home/.gemini/settings.json", R"({"context": {"fileName": ["AGENTS.md"]}})");
  world.write("home/.ssh/id", "swordfish");
  world.write("ws/.env", "swordfish");
  world.write("ws/policyc.toml", "filesystem.deny_read = ['.env']");
  world.write("ws/GEMINI.md", "Ask @someone, read @./GEMINI.md and @notes.md and mail me@.env");
  world.write("ws/notes.md", "Keep to @.enw");
  world.write("ws/imports/AGENTS.md", "@deep/more.md");
  world.write("ws/imports/deep/more.md", "and\n@../../.env\n");
  world.prepare("mkdir linked plain; ln -s ~/.ssh/id linked/GEMINI.md");
  const auto edit = [](const char* from, const char* to) {
    return json{{"file_path", "notes.md"}, {"old_string", from}, {"new_string", to}};
  };
  const std::tuple<std::string, json, bool> cases[] = {
      {"list_directory", {{"dir_path", "plain"}}, true},
      {"list_directory", {{"dir_path", "linked"}}, false},
      {"read_file", {{"file_path", "imports/deep/more.md"}}, false},
      {"write_file", {{"file_path", "imports/AGENTS.md"}, {"content", "mended"}}, true},
      {"write_file", {{"file_path", "plain/a.md"}, {"content", "@../.env"}}, true},
      {"write_file", {{"file_path", "plain/GEMINI.md"}, {"content", "@../.env"}}, false},
      {"write_file", {{"file_path", "plain/GEMINI.md"}, {"content", "a\\n@../.env"}}, false},
      {"replace", edit("Keep", "Stick"), true},
      {"replace", edit("w", "v"), false},
      {"replace", edit("Keep  to", "Stick to"), false},
  };
  for (const auto& [tool, input, allowed] : cases) {
    const std::string denial = gemini_denial(gemini_call(world, tool, input));
    INFO(tool << input.dump() << denial);
    CHECK((allowed ? denial.empty() : denial.find("would also load") != std::string::npos));
  }
}

TEST_CASE("a Gemini rule that asks does not let a path be read in another way than it was judged") {
  const World world;
  world.write("ws/.env", "swordfish");
  world.write("ws/policyc.toml", "filesystem.deny_read = ['.env']");
  world.write("ws/diary.txt", "");
  const std::string rule = "[[rule]]\ntoolName = 'read_file'\ndecision = 'ask_user'\npriority = 10\n";
  world.write("home/.gemini/policies/mine.toml", rule);
  const auto read = [&](const char* path) { return gemini_call(world, "read_file", {{"file_path", path}}); };
  CHECK(gemini_rewrite(read("@.env"), "file_path") == world.path("ws") + "/@.env");
  world.write("home/.gemini/policies/mine.toml", rule + R"(argsPattern = '"file_path":"[@d]')");
  CHECK_THAT(gemini_denial(read("@.env")), has("mine.toml"));
  CHECK(read("diary.txt").empty());
}

TEST_CASE("the Gemini hook answers in ASCII, and drops a request to widen Gemini's own sandbox") {
  const World world;
  const json input = {{"command", "echo \u00e9"}, {"additional_permissions", {{"network", true}}}};
  const json event = {{"hook_event_name", "BeforeTool"},
                      {"session_id", "one"},
                      {"cwd", world.path("ws")},
                      {"tool_name", "run_shell_command"},
                      {"tool_input", input}};
  CHECK_THAT(world.policyc({"hook", "gemini"}, event.dump()).out,
             has("echo \\u00e9") && !has("additional_permissions"));
}

TEST_CASE("uninstalling from Gemini leaves its settings as they were") {
  const World world;
  const std::string settings =
      GENERATE("{\n  // mine\n  \"ui\": {}\n}\n", "{\"advanced\": {\"ignoreLocalEnv\": true}}");
  world.write("home/.gemini/settings.json", settings);
  CHECK(world.policyc({"install", "gemini"}).err.empty());
  CHECK(world.policyc({"install", "gemini"}).out == "Already installed.\n");
  CHECK(world.policyc({"uninstall", "gemini"}).status == 0);
  CHECK(world.outside("find ~/.gemini -type f -exec cat {} +").out == settings);
}

TEST_CASE("installing in Gemini names the settings that defeat the hook") {
  const World world;
  world.write("ws/.gemini/settings.json", R"json({"hooksConfig": {"enabled": false, "disabled": ["policyc"]},
    "advanced": {"ignoreLocalEnv": false}, "tools": {"sandbox": "docker", "allowed": ["run_shell_command(git)"]},
    "policyPaths": ["elsewhere"]})json");
  CHECK_THAT(world.policyc({"install", "gemini"}).err,
             has("settings.json:1: hooksConfig.enabled") && has("hooksConfig.disabled") && has("workspace's .env") &&
                 has("own sandbox") && has("deny all others") && has("settings.json:3: policyPaths"));
}

}  // namespace
}  // namespace policyc::test
