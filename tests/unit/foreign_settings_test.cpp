#include "base/text.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/layers.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

using namespace policyc;
using namespace policyc::test;

namespace {

struct ForeignFixture {
  ForeignFixture() { files.folder("/ws").folder("/home/dev"); }

  MergedLayers merge() const {
    return merge_layers(files, places,
                        {.policy_files = policy_files,
                         .is_trusted = [](const std::string&) { return true; },
                         .is_hidden = [](const Settings&, const std::string&) { return false; },
                         .agent = agent,
                         .trusted_lines = [this](const std::string& file) { return trusted[file]; }});
  }

  void give(const std::string& content, const std::string& path = "/conf/given") {
    files.file(path, content);
    policy_files = {path};
  }

  void trust() {
    const AgentLayerSources sources{agent, [](const std::string&) { return std::vector<std::string>(); }};
    for (const WorkspaceAgentFile& file : read_agent_layer(files, places, sources).workspace_files) {
      trusted[file.path] = trust_lines(file.entries);
    }
  }

  Settings settings() const {
    MergedLayers layers = merge();
    INFO(errors());
    REQUIRE(layers.problems.empty());
    return std::move(layers.settings);
  }

  bool reads(const std::string& path) const {
    return build_file_policy(settings(), places, files).read(path).allowed();
  }
  bool writes(const std::string& path) const {
    return build_file_policy(settings(), places, files).write(path).allowed();
  }

  std::string errors() const {
    std::string text;
    for (const Problem& problem : merge().problems) text += problem.str() + '\n';
    return text;
  }

  std::string unenforced() const {
    std::string text;
    for (const Unenforced& setting : merge().unenforced) text += cat(setting.key, ": ", setting.reason, '\n');
    return text;
  }

  FakeFiles files;
  Places places{.workspace = "/ws",
                .home = "/home/dev",
                .private_folder = "/tmp/p",
                .state = "/state",
                .config = "/config",
                .executable = "/bin/policyc"};
  AgentChoice agent;
  std::vector<std::string> policy_files;
  mutable std::map<std::string, std::vector<std::string>> trusted;
};

std::string foreign_texts(const Rules& rules) {
  std::vector<std::string> texts;
  for (const Rule& rule : rules) {
    if (rule.origin.layer != Layer::kDefaults) texts.push_back(rule.text);
  }
  return join(texts, "|");
}

}  // namespace

TEST_CASE_METHOD(ForeignFixture, "a Claude path rule starts where its prefix says") {
  const auto [rule, hidden, visible] = GENERATE(table<std::string, std::string, std::string>({
      {"//etc/x", "/etc/x", "/ws/etc/x"},
      {"/etc/x", "/conf/etc/x", "/etc/x"},
      {"~/x/**", "/home/dev/x/y", "/ws/x/y"},
      {".env", "/ws/a/b/.env", "/other/.env"},
      {"./.env.*", "/ws/a/.env.local", "/ws/.env"},
      {"secrets/**", "/ws/a/secrets/x", "/ws/a/x"},
      {"config/keys", "/ws/config/keys", "/ws/a/config/keys"},
      {"**/*.{pem,key}", "/ws/a/x.key", "/ws/a/x.txt"},
      {"$HOME/x", "/home/dev/x", "/home/dev/y"},
  }));
  INFO(rule);
  give(cat(R"({"permissions": {"deny": ["Read()", rule, ")\"]}}"));
  CHECK_FALSE(reads(hidden));
  CHECK(reads(visible));
}

TEST_CASE_METHOD(ForeignFixture, "a project's settings given by name speak of that project") {
  give(R"x({"permissions": {"deny": ["Edit(/docs/**)", "Write(gen/a)"]},
           "sandbox": {"filesystem": {"denyRead": ["private", "/srv/x"], "allowWrite": ["/data/**", "/d*"]}}})x",
       "/ws/.claude/settings.json");
  CHECK_FALSE(writes("/ws/docs/a"));
  CHECK_FALSE(writes("/ws/gen/a"));
  CHECK_FALSE(reads("/ws/private"));
  CHECK(reads("/ws/a/private"));
  CHECK_FALSE(reads("/srv/x"));
  CHECK(writes("/data/a"));
  CHECK_FALSE(writes("/dump"));
}

TEST_CASE_METHOD(ForeignFixture, "a deny at any depth searches neither the disk nor the other writable folders") {
  give(R"x({"permissions": {"deny": ["Read(//**/.env)", "Read(**/*.pem)"], "additionalDirectories": ["/big"]}})x");
  files.file("/ws/a/.env").file("/home/dev/app/.env");
  const auto cost = [&] {
    const size_t before = files.calls();
    CHECK_FALSE(reads("/srv/deep/.env"));
    return files.calls() - before;
  };
  const auto grow = [&](int from) {
    for (int i = from; i < from + 50; ++i)
      files.folder(cat("/usr/lib/", i)).folder(cat("/big/a/b/c/d/", i)).folder(cat("/home/dev/a/b/", i));
  };
  grow(0);
  const size_t before = cost();
  grow(50);
  CHECK(cost() == before);
  CHECK_THAT(foreign_texts(settings().filesystem.deny_read), has("./**/.env") && has("~/*/.env"));
  CHECK_THAT(unenforced(), has("top two levels"));
}

TEST_CASE_METHOD(ForeignFixture, "Claude's commands and hosts and variables keep their lines") {
  give(R"x({"permissions": {
    "allow": ["Bash(node -e f\\(1\\))", "WebFetch(domain:a.test)", "Read(~/.ssh/**)", "mcp__x", "WebSearch"],
    "ask": ["Bash(git push:*)"],
    "deny": ["Bash(sudo *)", "WebFetch(domain:api-*.b.test)", "WebFetch(https://c.test/x)"]},
    "sandbox": {"excludedCommands": ["docker *"], "allowUnsandboxedCommands": false,
      "network": {"allowedDomains": ["*.d.test:443"], "deniedDomains": ["e.test"], "deny": ["POST f.test/x"]},
      "credentials": {"envVars": [{"name": "X", "mode": "mask"}], "files": [{"path": "~/k", "mode": "deny"}]}}})x");
  const Settings got = settings();
  CHECK(foreign_texts(got.commands.allow) == "node -e f(1)");
  CHECK(got.commands.ask.at(0).origin.str() == "/conf/given:3");
  CHECK(foreign_texts(got.commands.deny) == "sudo *");
  CHECK(foreign_texts(got.commands.outside) == "docker *");
  CHECK(got.commands.no_escalation);
  CHECK(foreign_texts(got.network.allow) == "a.test|*.d.test:443");
  CHECK(foreign_texts(got.network.deny) == "*.b.test|c.test|e.test|f.test");
  CHECK(foreign_texts(got.environment.deny) == "X");
  CHECK_FALSE(reads("/home/dev/k"));
  CHECK_FALSE(reads("/home/dev/.ssh/id"));
  CHECK_THAT(unenforced(), has("mcp__x") && has("1 more") && has("not masked"));
}

TEST_CASE_METHOD(ForeignFixture, "no switch of another tool's turns the sandbox off") {
  const auto [content, key] = GENERATE(table<std::string, std::string>({
      {R"({"sandbox": {"enabled": false}})", "sandbox.enabled"},
      {R"({"sandbox": {"filesystem": {"disabled": true}}})", "sandbox.filesystem.disabled"},
      {R"({"sandbox": {"someNewSwitch": true}})", "sandbox.someNewSwitch"},
      {R"({"permissions": {"defaultMode": "bypassPermissions", "allow": ["Bash", "Edit"]}})",
       "permissions.defaultMode"},
      {R"x({"permissions": {"allow": ["Edit(//**)", "WebFetch(domain:*)"]}})x", "permissions.allow"},
      {"sandbox_mode = 'danger-full-access'", "sandbox_mode"},
      {"default_permissions = ':danger-full-access'", "default_permissions"},
      {"sandbox_workspace_write.network_access = true", "sandbox_workspace_write.network_access"},
  }));
  INFO(content);
  give(content);
  CHECK_FALSE(writes("/home/dev/x"));
  CHECK(writes("/ws/x"));
  CHECK(settings().network.allow.empty());
  CHECK(settings().commands.outside.empty());
  CHECK_FALSE(settings().commands.ask_by_default);
  CHECK_THAT(unenforced(), has(key + ": "));
}

TEST_CASE_METHOD(ForeignFixture, "a malformed allow is skipped and a malformed deny is kept or is an error") {
  give(R"x({"permissions": {"allow": ["Bash(old)"], "deny": ["Bash(a)"],
           "allow": ["Bash(ls", 3, "git status", "WebFetch(domain:a b)", "Bash(new)"], "deny": ["bash(rm -rf"]}})x");
  CHECK(foreign_texts(settings().commands.allow) == "new");
  CHECK(foreign_texts(settings().commands.deny) == "a|rm -rf*");
  CHECK_THAT(unenforced(), has("Bash(ls") && has("git status") && has("appears again"));

  give("{\"permissions\": {\"deny\": [\n\"rm -rf /\"]}}");
  CHECK_THAT(errors(), has("/conf/given:2:1: permissions.deny: cannot enforce"));
}

TEST_CASE_METHOD(ForeignFixture, "a policy of ours with a slip is not taken for another tool's") {
  give(GENERATE(as<std::string>(), R"({"filesystem": {"deny_read": ["a"]}, "sandbox": {}})",
                "model = 1\n[network]\ndeni = []", R"({"filesystem": {"deny_read": ["a"], "denyWrite": ["b"]}})",
                "unheard_of = 1"));
  CHECK_THAT(errors(), has("unknown key"));
}

TEST_CASE_METHOD(ForeignFixture, "sandbox-runtime writes only what it lists") {
  give(
      R"({"filesystem": {"allowWrite": ["src", "/data"], "denyWrite": ["src/gen"], "denyRead": ["~/p"], "allowRead": ["~/p/q"]}})");
  CHECK_FALSE(writes("/ws/a"));
  CHECK(writes("/ws/src/a"));
  CHECK(writes("/data/a"));
  CHECK_FALSE(writes("/ws/src/gen/a"));
  CHECK_FALSE(reads("/home/dev/p/a"));
  CHECK(reads("/home/dev/p/q"));
  give(R"({"filesystem": {"allowWrite": ["."]}})");
  CHECK(writes("/ws/a"));
}

TEST_CASE_METHOD(ForeignFixture, "Codex's mode decides whether its roots and domains count") {
  const std::string rest = R"(
    sandbox_workspace_write = { writable_roots = ["/data"], network_access = true }
    features.network_proxy.domains = { "**.a.test" = "allow", "b.a.test" = "deny" })";
  give("sandbox_mode = 'workspace-write'" + rest);
  CHECK(writes("/data/x"));
  CHECK(foreign_texts(settings().network.allow) == "a.test|*.a.test");
  give("sandbox_mode = 'read-only'" + rest);
  CHECK_FALSE(writes("/data/x"));
  CHECK_FALSE(writes("/ws/x"));
  CHECK(settings().network.allow.empty());
  CHECK(foreign_texts(settings().network.deny) == "b.a.test");
}

TEST_CASE_METHOD(ForeignFixture, "in a Codex profile the deeper entry wins") {
  give(R"(default_permissions = "mine"
    [permissions.base]
    extends = ":workspace"
    filesystem = { "~/p" = "deny", "~/p/q" = "read", "/data" = "write", "/data/fixed" = "read" }
    [permissions.mine]
    extends = "base"
    filesystem.":workspace_roots" = { "." = "write", docs = "read", "**/*.env" = "none" }
    network = { enabled = true, domains = { "a.test" = "allow" } }
    [permissions.unused]
    filesystem = { "/unused" = "write" })");
  CHECK(writes("/ws/x"));
  CHECK(writes("/data/x"));
  CHECK(reads("/home/dev/p/q"));
  for (const char* path : {"/ws/docs/x", "/data/fixed", "/unused"}) CHECK_FALSE(writes(path));
  for (const char* path : {"/home/dev/p/x", "/ws/a/b.env"}) CHECK_FALSE(reads(path));
  CHECK(foreign_texts(settings().network.allow) == "a.test");
}

TEST_CASE_METHOD(ForeignFixture, "a Codex profile that cannot be held exactly is made stricter") {
  give("default_permissions = 'missing'");
  CHECK_FALSE(writes("/ws/x"));
  give(
      "default_permissions = 'a'\n[permissions.a]\nfilesystem = { ':minimal' = 'read', '~/tools' = 'read' }\n"
      "network = { enabled = true, mode = 'limited', domains = { 'a.test' = 'allow' } }");
  CHECK_FALSE(reads("/home/dev/notes"));
  CHECK(reads("/home/dev/tools/x"));
  CHECK(settings().network.allow.empty());
  give("default_permissions = 'a'\npermissions.a.extends = 'a'");
  CHECK_THAT(errors(), has("cycle"));
}

TEST_CASE_METHOD(ForeignFixture, "Codex's variable filters ignore case") {
  places.environment = {{"PATH", ""}, {"OTHER", ""}};
  give("[shell_environment_policy]\nexclude = ['a_*']\ninclude_only = ['path']\nset = { B = 'c' }");
  CHECK(foreign_texts(settings().environment.deny) == "[Aa]_*|OTHER");
  CHECK(foreign_texts(settings().environment.set) == "B=c");
}

TEST_CASE_METHOD(ForeignFixture, "Codex rules are known by their content") {
  give("prefix_rule(pattern = ['rm'], decision = 'forbidden')");
  CHECK(settings().commands.deny.size() == 1);
}

TEST_CASE_METHOD(ForeignFixture, "an agent's project settings are trusted grant by grant") {
  agent.name = "claude";
  const auto save = [&](std::string_view allowed, std::string_view denied) {
    files.file("/ws/.claude/settings.local.json",
               cat(R"({"permissions": {"allow": [)", allowed, R"(], "deny": [)", denied, "]}}"));
  };
  const std::string first = R"x("WebFetch(domain:*.a.test)", "Bash(ls)")x";
  const std::string deny = R"x("WebFetch(domain:b.a.test)")x";
  files.file("/home/dev/.claude/settings.json", R"({"sandbox": {"network": {"allowedDomains": ["user.test"]}}})");
  save(first, deny);
  CHECK(foreign_texts(settings().network.allow) == "user.test");
  CHECK(foreign_texts(settings().network.deny) == "b.a.test");
  CHECK(merge().untrusted_of_agent.size() == 1);
  trust();
  save(first + R"x(, "WebFetch(domain:new.test)")x", deny + R"x(, "Bash(rm *)")x");
  CHECK(foreign_texts(settings().network.allow) == "user.test|*.a.test");
  save(first, "");
  CHECK(foreign_texts(settings().network.allow) == "user.test");
}

TEST_CASE_METHOD(ForeignFixture, "nothing reopens what managed settings deny") {
  agent.name = "claude";
  files.file(
      "/etc/claude-code/managed-settings.d/10.json",
      R"({"sandbox": {"filesystem": {"denyRead": ["/srv"]}, "network": {"allowManagedDomainsOnly": true, "allowedDomains": ["m.test"]}}})");
  files.file("/home/dev/.claude/settings.json",
             R"({"sandbox": {"filesystem": {"allowRead": ["/srv/a"]}, "network": {"allowedDomains": ["user.test"]}}})");
  give("filesystem.allow_read = ['/srv/a']");
  CHECK_FALSE(reads("/srv/a"));
  CHECK(foreign_texts(settings().network.allow) == "m.test");
}

TEST_CASE_METHOD(ForeignFixture, "settings that a variable moves into the workspace need trust") {
  agent.name = "claude";
  const std::string folder = GENERATE("/ws/planted", "/elsewhere");
  places.environment = {{"CLAUDE_CONFIG_DIR", folder}};
  files.file(folder + "/settings.json", R"({"permissions": {"additionalDirectories": ["/data"]}})");
  CHECK(writes("/data/x") == (folder == "/elsewhere"));
}

TEST_CASE_METHOD(ForeignFixture, "an error in the user's agent settings does not show their text") {
  agent.name = "claude";
  files.file("/home/dev/.claude/settings.json", "{\n\"env\": {\"KEY\": \"hunter2\" oops}}");
  CHECK_THAT(errors(), has("settings.json:2:") && !has("hunter2"));
}

TEST_CASE_METHOD(ForeignFixture, "a Codex project lifts only Codex's own read-only mode and only when trusted") {
  agent = {"codex", "/ws/sub"};
  files.file("/home/dev/.codex/config.toml",
             "sandbox_mode = 'read-only'\n[permissions.wide]\nextends = ':workspace'\nfilesystem.'/data' = 'write'");
  files.file("/ws/sub/.codex/config.toml", "default_permissions = 'wide'");
  CHECK_FALSE(writes("/ws/x"));
  CHECK_FALSE(writes("/data/x"));
  trust();
  CHECK(writes("/ws/x"));
  CHECK(writes("/data/x"));
  files.file("/ws/policyc.toml", "filesystem.read_only = true");
  CHECK_FALSE(writes("/ws/x"));
}

TEST_CASE_METHOD(ForeignFixture, "Codex's rules and requirements apply but for those on the wrapper") {
  agent.name = "codex";
  files.file("/home/dev/.codex/rules/policyc.rules", "prefix_rule(pattern = ['skipped'], decision = 'prompt')");
  files.file("/home/dev/.codex/rules/a.rules", "prefix_rule(pattern = ['/bin/policyc', 'ask'], decision = 'prompt')");
  files.file("/ws/.codex/rules/b.rules", "prefix_rule(pattern = ['git', 'push'], decision = 'prompt')");
  files.file("/etc/codex/requirements.toml", R"(permissions.filesystem.deny_read = ["/srv"]
    rules.prefix_rules = [{ pattern = [{ token = "rm" }, { any_of = ["-r", "-f"] }], decision = "forbidden", justification = "no" }])");
  const Settings got = settings();
  REQUIRE(got.commands.ask.size() == 1);
  CHECK(got.commands.ask[0].origin.str() == "/ws/.codex/rules/b.rules:1");
  REQUIRE(got.commands.deny.size() == 1);
  CHECK(got.commands.deny[0].prefix->words == std::vector<std::vector<std::string>>{{"rm"}, {"-r", "-f"}});
  CHECK(got.commands.deny[0].reason == "no");
  CHECK(got.commands.deny[0].origin.layer == Layer::kAdministrator);
  CHECK_FALSE(reads("/srv/x"));
}

TEST_CASE_METHOD(ForeignFixture, "a sandbox_mode that Codex rejects is an error with its line") {
  give("approval_policy = 'never'\n" + GENERATE(as<std::string>(), "sandbox_mode = 'oops'", "sandbox_mode = 7",
                                                "profiles.unused.sandbox_mode = 'oops'"));
  CHECK_THAT(errors(), has("/conf/given:2:") && has("sandbox_mode") && has("workspace-write"));
}
