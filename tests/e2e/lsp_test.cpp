// `policyc lsp` over its real transport, and under a real Neovim.
#include <unistd.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "compiler/sources/keys.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

using Rpc = nlohmann::json;
using Labels = std::vector<std::string>;

std::string framed(std::string_view body) { return cat("Content-Length: ", body.size(), "\r\n\r\n", body); }

Rpc lsp_position(size_t line, size_t character) { return {{"line", line}, {"character", character}}; }

Rpc lsp_range(size_t line, size_t from, size_t to) {
  return {{"start", lsp_position(line, from)}, {"end", lsp_position(line, to)}};
}

/// Collects what an editor would send, and then plays it to a new server.
class Conversation {
 public:
  explicit Conversation(const World& world, bool initialize = true) : world_(world) {
    if (initialize) request("initialize", {{"capabilities", Rpc::object()}});
  }

  std::string uri(std::string_view name) const { return cat("file://", world_.path("ws/"), name); }
  void raw(std::string_view bytes) { input_ += bytes; }
  void notify(const std::string& method, const Rpc& params) {
    raw(framed(Rpc{{"jsonrpc", "2.0"}, {"method", method}, {"params", params}}.dump()));
  }
  int request(const std::string& method, const Rpc& params = Rpc::object()) {
    raw(framed(Rpc{{"jsonrpc", "2.0"}, {"id", ++last_id_}, {"method", method}, {"params", params}}.dump()));
    return last_id_;
  }
  int ask(const std::string& method, std::string_view name, Rpc params) {
    params["textDocument"]["uri"] = uri(name);
    return request("textDocument/" + method, params);
  }
  void open(std::string_view name, const std::string& text) {
    notify("textDocument/didOpen", {{"textDocument", {{"uri", uri(name)}, {"version", 1}, {"text", text}}}});
  }
  void change(std::string_view name, const std::string& text) {
    notify("textDocument/didChange", {{"textDocument", {{"uri", uri(name)}, {"version", 2}}},
                                      {"contentChanges", Rpc::array({{{"text", text}}})}});
  }

  const Outcome& play(bool shut_down = true) {
    if (shut_down) request("shutdown");
    if (shut_down) notify("exit", nullptr);
    outcome_ = world_.policyc({"lsp", "--stdio"}, std::exchange(input_, {}));
    for (std::string_view rest = outcome_.out; !rest.empty();) {
      REQUIRE(rest.starts_with("Content-Length: "));
      const size_t length = std::stoul(std::string(rest.substr(16, 10)));
      rest.remove_prefix(rest.find("\r\n\r\n") + 4);
      messages_.push_back(Rpc::parse(rest.substr(0, length)));
      rest.remove_prefix(length);
    }
    return outcome_;
  }

  Rpc result(int id) const {
    const auto found = std::ranges::find_if(messages_, [&](const Rpc& one) { return one.value("id", Rpc()) == id; });
    REQUIRE(found != messages_.end());
    return found->at("result");
  }
  std::vector<int> error_codes() const {
    std::vector<int> codes;
    for (const Rpc& message : messages_) {
      if (message.contains("error")) codes.push_back(message["error"]["code"]);
    }
    return codes;
  }
  /// Each list that was published for the document, in order.
  std::vector<Rpc> diagnostics(std::string_view name) const {
    std::vector<Rpc> lists;
    for (const Rpc& message : messages_) {
      if (!message.contains("params") || message["params"]["uri"] != uri(name)) continue;
      lists.push_back(message["params"]["diagnostics"]);
    }
    REQUIRE(!lists.empty());
    return lists;
  }

 private:
  const World& world_;
  std::string input_;
  int last_id_ = 0;
  Outcome outcome_;
  std::vector<Rpc> messages_;
};

/// Opens ASCII `text`, in which | marks the cursor, and asks about that place.
int ask_at_mark(Conversation& editor, const std::string& method, std::string_view name, std::string text) {
  const size_t mark = text.find('|');
  const std::string before = text.substr(0, mark);
  editor.open(name, text.erase(mark, 1));
  return editor.ask(method, name,
                    {{"position", lsp_position(std::ranges::count(before, '\n'), mark - (before.rfind('\n') + 1))}});
}

std::string_view policy_name_for(std::string_view text) {
  return text.starts_with('{') ? "policyc.json" : "policyc.toml";
}

/// The line that the edit is on, once it is made.
std::string edited_line(std::string text, const Rpc& edit) {
  std::erase(text, '|');
  for (size_t line = edit["range"]["start"]["line"]; line > 0; --line) text.erase(0, text.find('\n') + 1);
  const size_t from = edit["range"]["start"]["character"];
  const size_t to = edit["range"]["end"]["character"];
  return text.substr(0, text.find('\n')).replace(from, to - from, edit["newText"].get<std::string>());
}

}  // namespace

TEST_CASE("the language server keeps to the protocol's lifecycle", "[once]") {
  const World world;
  Conversation editor(world, false);
  editor.request("textDocument/hover");
  const int initialize = editor.request("initialize");
  editor.request("initialize");
  editor.request("textDocument/rename");
  editor.notify("$/cancelRequest", {{"id", 1}});
  editor.notify("textDocument/didOpen", 7);
  editor.request("textDocument/hover");
  editor.ask("hover", "never-opened.toml", {{"position", lsp_position(0, 0)}});
  const int shutdown = editor.request("shutdown");
  CHECK(editor.play().status == 0);
  CHECK(editor.error_codes() == std::vector{-32002, -32600, -32601, -32602, -32602, -32600});
  CHECK(editor.result(initialize)["capabilities"]["hoverProvider"] == true);
  CHECK(editor.result(shutdown).is_null());

  Conversation abrupt(world);
  abrupt.notify("exit", nullptr);
  CHECK(abrupt.play(false).status == 1);
}

TEST_CASE("the language server refuses a bad message and answers the next", "[once]") {
  const World world;
  Conversation editor(world);
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  for (const std::string& body : Labels{"{", "", "\"\xFF\"", deep, std::string(9 << 20, ' '), "[]", R"({"id": 9})",
                                        R"({"jsonrpc": "2.0", "id": [], "method": "shutdown"})"}) {
    editor.raw(framed(body));
  }
  editor.open("big.toml", std::string((1 << 20) + 1, '#'));
  const int nested = ask_at_mark(editor, "completion", "policyc.json", std::string(20'000, '{') + '|');
  CHECK(editor.play().status == 0);
  CHECK(editor.error_codes() == std::vector{-32700, -32700, -32700, -32700, -32600, -32600, -32600, -32600});
  CHECK_THAT(editor.diagnostics("big.toml").back().dump(), has("larger than the limit"));
  CHECK(editor.result(nested).is_array());
}

TEST_CASE("the language server ends with a reason when the framing is lost", "[once]") {
  const World world;
  for (const std::string& bytes :
       Labels{"Content-Length: -1\r\n\r\n", "Content-Length: 99999999999999999999\r\n\r\n", "Content-Type: x\r\n\r\n{}",
              "Content-Length: 2\r\nContent-Length: 3\r\n\r\n{} ", "Content-Length: 9\r\n\r\n{}", "{}\n",
              std::string(100'000, 'x')}) {
    CAPTURE(bytes.substr(0, 50));
    Conversation editor(world);
    editor.raw(bytes);
    const Outcome& outcome = editor.play(false);
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, has("policyc: lsp: "));
    CHECK(editor.error_codes() == std::vector{-32700});
  }
}

TEST_CASE("diagnostics follow the unsaved text, in UTF-16 columns", "[once]") {
  const World world;
  world.write("ws/a b\xC3\xA9/base.toml", "");
  const std::string name = "a%20b%C3%A9/policyc.toml";
  Conversation editor(world);
  editor.open(
      name,
      "\xEF\xBB\xBFverson = 1\r\nfilesystem = { deny_read = [\"\xF0\x9F\x94\x91\xC3\xA9\"], deny_wrte = [] }\r\n");
  editor.ask("hover", name, {{"position", lsp_position(99, 99)}});
  editor.change(name, "extends = [\"base.toml\"]\n[network]\nallow = [\"*\"]\n");
  editor.ask("hover", name, {{"position", lsp_position(0, 0)}});
  editor.notify("textDocument/didClose", {{"textDocument", {{"uri", editor.uri(name)}}}});
  editor.play();
  const std::vector<Rpc> lists = editor.diagnostics(name);
  REQUIRE(lists.size() == 3);
  CHECK(lists[0].at(0)["range"] == lsp_range(0, 1, 7));
  CHECK(lists[0].at(1)["range"] == lsp_range(1, 36, 45));
  CHECK(lists[0].at(1)["severity"] == 1);
  CHECK(lists[1].at(0)["severity"] == 2);
  CHECK(lists[1].at(0)["range"] == lsp_range(2, 9, 12));
  CHECK(lists[2].empty());
}

TEST_CASE("an edit to an extended file updates the diagnostics of the one that extends it", "[once]") {
  const World world;
  Conversation editor(world);
  editor.open("base.toml", "oops = 1\n");
  ask_at_mark(editor, "hover", "policyc.toml", "|extends = [\"base.toml\"]\n");
  editor.change("base.toml", "");
  editor.play();
  CHECK(editor.diagnostics("policyc.toml").front().size() == 1);
  CHECK(editor.diagnostics("policyc.toml").back().empty());
}

TEST_CASE("agents' own settings get diagnostics, but not policyc's keys", "[once]") {
  const World world;
  Conversation editor(world);
  editor.open(".claude/settings.local.json", R"({"theme": "dark"})");
  editor.open(".codex/config.toml", "sandbox_mode = \"danger-full-access\"\n");
  const int completion = ask_at_mark(editor, "completion", ".claude/settings.json", R"({"permissions": {}, |)");
  editor.play();
  CHECK(editor.diagnostics(".claude/settings.local.json").back().empty());
  CHECK_THAT(editor.diagnostics(".codex/config.toml").back().dump(), has("sandbox_mode"));
  CHECK_THAT(editor.diagnostics(".claude/settings.json").back().dump(), has("invalid JSON"));
  CHECK(editor.result(completion).empty());
}

TEST_CASE("extends brings no text from outside the workspace into a diagnostic", "[once]") {
  const World world;
  world.write("outside/invalid.json", R"({"canary": "canary"})");
  world.write("outside/broken.toml", "canary canary\n");
  world.write("outside/valid.toml", "[commands]\ndeny = [{ pattern = \"git *\", reason = \"canary\" }]\n");
  world.write("ws/valid.toml", world.read("outside/valid.toml"));
  world.prepare("ln -s ../outside/invalid.json link.json");
  const auto diagnose = [&](std::string_view file) {
    Conversation editor(world);
    editor.open("policyc.toml", cat("extends = [\"", file, "\"]\n[commands]\nallow = [\"git push\"]\n"));
    editor.play();
    REQUIRE(editor.diagnostics("policyc.toml").back().size() == 1);
    return editor.diagnostics("policyc.toml").back().dump();
  };
  CHECK_THAT(diagnose("valid.toml"), has("git *"));
  CHECK_THAT(diagnose("../outside/valid.toml"), has("shadowed-rule") && !has("git *") && !has("canary"));
  for (const char* file : {"../outside/invalid.json", "../outside/broken.toml", "link.json"}) {
    CHECK_THAT(diagnose(file), has("not a valid policy") && !has("canary"));
  }
}

TEST_CASE("completion works in a policy that does not parse", "[once]") {
  struct Case {
    std::string text;
    std::string label;
    std::string line;  ///< Once the offer is taken. Empty if it must not be offered.
    int request = 0;
  };
  std::vector<Case> cases = {
      {"|", "[network]", "[network]"},
      {"ext|", "extends", "extends = "},
      {"|", "lock", ""},
      {"[net|", "network", "[network]"},
      {"[net|]\n", "network", "[network]"},
      {"[network]\n[|", "network", ""},
      {"[[|", "network.http", "[[network.http]]"},
      {"[[network.|]]", "http", "[[network.http]]"},
      {"[network]\r\nal|\r\n", "allow", "allow = \r"},
      {"[network]\nal|w = []", "allow", "allow = []"},
      {"[network]\n|\nallow = []", "allow", ""},
      {"[network]\n|", "extends", ""},
      {"[network]\n# |", "allow", ""},
      {"network.d|", "deny", "network.deny = "},
      {"[network]\nallow = [\"a\",\n[commands]\n|", "outside", "outside = "},
      {"[commands]\nallow = [\"a\ndefault = |", "ask", "default = \"ask\""},
      {"[commands]\ndeny = [\n  { pattern = \"a # ]\", r| },\n]", "reason", "  { pattern = \"a # ]\", reason =  },"},
      {"[[credential]]\nenv = \"A\"\n[[credential]]\n|", "env", "env = "},
      {"[[network.http]]\nmethods = [\"GET\", \"P|]", "PUT", R"(methods = ["GET", "PUT"])"},
      {"[filesystem]\nread_only = t|", "true", "read_only = true"},
      {"extends = |", "preset:node", R"(extends = ["preset:node"])"},
      {"extends = ['preset:n|']", "preset:node", "extends = ['preset:node']"},
      {"[syscalls]\ndeny = [|", "ptrace", R"(deny = ["ptrace")"},
      {"[syscalls]\ndeny = [|", "execve", ""},
      {"[syscalls]\nallow = [|", "mount", ""},
      {"{|", "network", R"({"network": )"},
      {R"({"network": {"al|"}})", "allow", R"({"network": {"allow"}})"},
      {"{\"network\": {\"allow\": []}\n\"c|", "commands", R"("commands": )"},
      {R"({"commands": {"default": "|"}})", "ask", R"({"commands": {"default": "ask"}})"},
      {R"({"credential": [{"env": "A"}, {|)", "env", R"({"credential": [{"env": "A"}, {"env": )"},
      {"{/* | */}", "network", ""},
  };
  if (find_key("test") != nullptr) cases.push_back({"[[test]]\nexpect = |", "deny", R"(expect = "deny")"});
  const World world;
  Conversation editor(world);
  for (Case& one : cases) one.request = ask_at_mark(editor, "completion", policy_name_for(one.text), one.text);
  editor.play();
  for (const Case& one : cases) {
    CAPTURE(one.text, one.label);
    std::string line;
    for (const Rpc& item : editor.result(one.request)) {
      if (item["label"] == one.label) line = edited_line(one.text, item["textEdit"]);
    }
    CHECK(line == one.line);
  }
}

TEST_CASE("hover documents every key, and says whether it tightens or widens", "[once]") {
  const World world;
  Conversation editor(world);
  std::map<int, std::string> expected;
  const auto expect = [&](const std::string& text, const std::string& words) {
    expected[ask_at_mark(editor, "hover", policy_name_for(text), text)] = words;
  };
  for (const Key& key : policy_keys()) {
    std::string words = cat('`', key.name, '`');
    if (key.effect == KeyEffect::kWidens) words = "Widens";
    if (key.effect == KeyEffect::kTightens) words = "Tightens";
    expect(cat(key.name, "| = "), words);
    for (const Field& field : key.fields) expect(cat("[[", key.name, "]]\n|", field.name), std::string(field.name));
  }
  expect(R"({"network": {"de|ny": [)", "What cannot be reached");
  expect(R"(extends = ["preset:r|ust"])", "Cargo");
  const int unknown = ask_at_mark(editor, "hover", "policyc.toml", "oo|ps = 1");
  editor.play();
  for (const auto& [request, words] : expected) CHECK_THAT(editor.result(request).dump(), has(words));
  CHECK(editor.result(unknown).is_null());
}

TEST_CASE("a quick fix corrects a misspelt key", "[once]") {
  const auto [text, fixed] = GENERATE(table<std::string, std::string>({
      {"[netwrok]", "[network]"},
      {"[[network.htp]]", "[[network.http]]"},
      {"network.alow = []", "network.allow = []"},
      {R"({"network": {"alow": []}})", R"({"network": {"allow": []}})"},
  }));
  const World world;
  const std::string_view name = policy_name_for(text);
  Conversation editor(world);
  editor.open(name, text);
  const int request = editor.ask("codeAction", name, {{"range", lsp_range(0, 0, 0)}});
  editor.play();
  CHECK(edited_line(text, editor.result(request).at(0)["edit"]["changes"][editor.uri(name)].at(0)) == fixed);
}

TEST_CASE("Neovim gets diagnostics, completion, hover and a quick fix from the shipped configuration", "[once]") {
  const bool is_recent = GENERATE(false, true);
  const std::string recent = source_path(".cache/editors/bin/nvim");
  SKIP_UNLESS(have_program("nvim"), "`scripts/setup test` installs Neovim");
  // The second version comes with `scripts/setup slow`, and only its owner may be able to reach it.
  if (is_recent && access(recent.c_str(), X_OK) != 0) return;
  const World world(is_recent ? getuid() : ordinary_user());
  const auto copy = [&](std::string_view from, std::string_view to) {
    return world.write(to, *read_file(source_path(from), 1 << 20));
  };
  copy("integrations/neovim/plugin/policyc.lua", "home/.config/nvim/plugin/policyc.lua");
  const std::string script = copy("tests/editors/drive_neovim.lua", "home/drive.lua");
  world.write("ws/policyc.toml", "[network]\r\nalow = []\r\n");
  const Outcome outcome = world.outside(
      cat(is_recent ? shell_word(recent) : "nvim", " --headless -n policyc.toml -c 'luafile ", script, "'"));
  CAPTURE(is_recent, outcome.err);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, has("diagnostic 1:0-4 unknown key \"network.alow\""));
  CHECK_THAT(outcome.out, has("fixed allow = []") && has("Widens the sandbox") && has("completion unix_sockets"));
  CHECK_THAT(outcome.out, has("omnifunc v:lua.vim.lsp.omnifunc"));
}

}  // namespace policyc::test
