#include "compiler/targets/export/export.h"

#include <algorithm>
#include <random>

#include "base/text.h"
#include "compiler/policy/command_policy.h"
#include "compiler/policy/environment_policy.h"
#include "compiler/policy/network_policy.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/layers.h"
#include "tests/support/catch.h"
#include "tests/support/fake_files.h"

namespace policyc::test {
namespace {

/// The layers of one machine, and the answers that they give.
struct ExportMachine {
  explicit ExportMachine(const std::string& workspace = "/ws", const std::string& home = "/home/dev")
      : places{workspace, home, "/tmp/p", "/state", "/config", "/bin/policyc"} {
    files.folder(workspace).folder(home);
  }

  ExportMachine& project(const std::string& text) {
    files.file(places.workspace + "/policyc.toml", text);
    return *this;
  }
  ExportMachine& given(const std::string& path, const std::string& text) {
    files.file(path, text);
    policy_files.push_back(path);
    return *this;
  }

  Settings settings() const {
    MergedLayers layers = merge_layers(files, places,
                                       {.user_file = "/config/policy.toml",
                                        .policy_files = policy_files,
                                        .is_trusted = [](const std::string&) { return true; },
                                        .is_hidden = [](const Settings&, const std::string&) { return false; }});
    if (!layers.problems.empty()) FAIL(layers.problems.front().str());
    return std::move(layers.settings);
  }

  Export exported(const std::string& target) const {
    const Settings merged = settings();
    return export_policy(find_export_target(target).value(), merged, places, written_entries(merged, places, files));
  }

  /// A machine that has only the export, and that export's losses.
  ExportMachine reimported(const std::string& target, std::vector<ExportLoss>& losses) const {
    ExportMachine other;
    const Export main = exported(target);
    losses = main.losses;
    other.given(target == "codex" ? "/conf/config.toml" : "/ws/.claude/settings.json", main.text);
    if (target == "codex") {
      const Export rules = exported("codex-rules");
      losses.insert(losses.end(), rules.losses.begin(), rules.losses.end());
      other.given("/conf/team.rules", rules.text);
    }
    return other;
  }

  /// For each of "read PATH", "write PATH", "host HOST", "env NAME" and "run WORDS".
  std::vector<Decision> decide(const std::vector<std::string>& probes) const {
    const Settings merged = settings();
    const FilePolicy paths = build_file_policy(merged, places, files);
    const NetworkPolicy network(merged.network);
    const auto answer = [&](const std::string& kind, const std::string& subject) {
      if (kind == "read") return paths.read(subject).decision;
      if (kind == "write") return paths.write(subject).decision;
      if (kind == "host") return network.host(subject).decision;
      if (kind == "env") {
        return filter_environment(merged.environment, {{subject, "x"}}).contains(subject) ? Decision::kAllow
                                                                                          : Decision::kDeny;
      }
      Command command;
      for (const std::string_view word : split(subject, ' ')) command.words.push_back({std::string(word)});
      if (CommandRules(merged.commands.deny).restricting(command).rule != nullptr) return Decision::kDeny;
      return CommandRules(merged.commands.ask).restricting(command).rule != nullptr ? Decision::kAsk : Decision::kAllow;
    };
    std::vector<Decision> decisions;
    decisions.reserve(probes.size());
    for (const std::string& probe : probes) {
      decisions.push_back(answer(probe.substr(0, probe.find(' ')), probe.substr(probe.find(' ') + 1)));
    }
    return decisions;
  }

  FakeFiles files;
  Places places;
  std::vector<std::string> policy_files;
};

std::string export_report(const Export& exported) { return join(describe_losses(exported.losses), "\n"); }

}  // namespace

TEST_CASE("an export that is imported again gives the same decisions") {
  const std::string target = GENERATE("claude", "codex", "srt");
  ExportMachine machine;
  machine.project(R"x([filesystem]
allow_write = ["~/data", "/srv/out"]
deny_write = ["migrations", "~/data/kept"]
deny_read = ["**/.env", "~/private", "a (1) \"b\"", 'app/\[id\]', "é", "./!x"]
allow_read = ["~/private/notes.md"]
[network]
allow = ["example.com", "*.example.org", "192.0.2.7", "[2001:db8::1]"]
deny = ["bad.example.org"]
[environment]
deny = ["INTERNAL"]
[commands]
deny = ["sudo *", "echo '(a)' 'b\\c' *"]
ask = ["git push:*"]
)x");
  std::vector<std::string> allowed = {"read /ws/a",
                                      "write /ws/a",
                                      "write /home/dev/data/a",
                                      "write /srv/out/a",
                                      "read /ws/migrations/1",
                                      "read /home/dev/private/notes.md",
                                      "read /ws/app/i",
                                      "read /home/dev/.ssh/known_hosts",
                                      "host example.com:80",
                                      "host a.example.org:443",
                                      "host 192.0.2.7:80",
                                      "host [2001:db8::1]:80",
                                      "env LANG",
                                      "run git pull"};
  std::vector<std::string> denied = {"write /ws/migrations/1",
                                     "write /home/dev/data/kept/a",
                                     "write /home/dev/a",
                                     "read /ws/sub/.env",
                                     "write /ws/.env",
                                     "read /home/dev/data/x/.env",
                                     "read /home/dev/private/a",
                                     "read /ws/a (1) \"b\"/c",
                                     "read /ws/app/[id]/page",
                                     "read /ws/é",
                                     "read /ws/!x",
                                     "host example.org:443",
                                     "host bad.example.org:443",
                                     "host a.example.com:80",
                                     "env INTERNAL"};
  std::vector<std::string> asked;
  if (target != "srt") {
    denied.insert(denied.end(), {"run sudo ls", "run echo (a) b\\c d"});
    asked = {"run git push", "run git push origin"};
  }
  std::vector<ExportLoss> losses;
  const ExportMachine other = machine.reimported(target, losses);
  for (const auto& [probes, expected] :
       {std::pair(allowed, Decision::kAllow), std::pair(asked, Decision::kAsk), std::pair(denied, Decision::kDeny)}) {
    const std::vector<Decision> before = machine.decide(probes);
    const std::vector<Decision> after = other.decide(probes);
    for (size_t i = 0; i < probes.size(); ++i) {
      INFO(target << ": " << probes[i]);
      CHECK(to_string(before[i]) == to_string(expected));
      CHECK(to_string(after[i]) == to_string(expected));
    }
  }
}

TEST_CASE("a generated policy and its export differ only where a loss is listed") {
  using Texts = std::vector<std::string>;
  const Texts paths = {"a", "a/b", "a/b/c", "d", "**/k", "a/*.pem", "~/data", "~/data/b", "~", ".", "a/[!b]", "d/\\{x"};
  const Texts hosts = {"x.test", "x.test:443", "*.x.test",     "a.x.test:22", "*.test",      "*",
                       "*:22",   "intranet",   "192.0.2.0/24", "192.0.2.7",   "localhost:80"};
  const Texts commands = {"git *", "git push *", "git push", "git * main", "rm -rf /*", "* --force", "rm*"};
  const Texts names = {"AWS_*", "PLAIN", "P[LM]AIN", "GITHUB_TOKEN", "SSH_AUTH_SOCK"};
  const std::vector<std::pair<std::string, const Texts*>> keys = {
      {"filesystem.allow_write", &paths}, {"filesystem.deny_write", &paths}, {"filesystem.deny_read", &paths},
      {"filesystem.allow_read", &paths},  {"network.allow", &hosts},         {"network.allow", &hosts},
      {"network.deny", &hosts},           {"commands.deny", &commands},      {"commands.ask", &commands},
      {"environment.deny", &names}};
  Texts probes = {"run git push",    "run git push origin main", "run git log",    "run rm -rf /x", "run rm -rf x",
                  "run rmdir x",     "run cp --force",           "env AWS_REGION", "env PLAIN",     "env OTHER",
                  "env GITHUB_TOKEN"};
  for (const char* path : {"/ws/z", "/ws/a/z", "/ws/a/zz", "/ws/a/b/z", "/ws/a/b/c/z", "/ws/a/x.pem", "/ws/a/b/k",
                           "/ws/d/k/z", "/ws/d/{x", "/home/dev/z", "/home/dev/data/z", "/home/dev/data/b/k"}) {
    probes.insert(probes.end(), {cat("read ", path), cat("write ", path)});
  }
  for (const char* host : {"x.test", "a.x.test", "y.test", "intranet", "192.0.2.7", "192.0.2.8", "localhost"}) {
    for (const int port : {22, 80, 443}) probes.push_back(cat("host ", host, ':', port));
  }

  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  const auto some_policy = [&] {
    std::string text = random() % 8 == 0 ? "filesystem.read_only = true\n" : "";
    for (const auto& [key, texts] : keys) {
      if (random() % 2 == 0 || text.find(key) != std::string::npos) continue;
      const std::string first = in_quotes(texts->at(random() % texts->size()));
      text += cat(key, " = [", first, random() % 3 == 0 ? ", " + in_quotes(texts->at(random() % texts->size())) : "",
                  "]\n");
    }
    return text;
  };
  const char* wanted = std::getenv("POLICYC_EXPORT_ROUNDS");
  for (long round = wanted != nullptr ? std::strtol(wanted, nullptr, 10) : 25; round > 0; --round) {
    const std::string lower = some_policy();
    const std::string upper = some_policy();
    ExportMachine machine;
    machine.project(lower).given("/conf/upper.toml", upper);
    const std::vector<Decision> before = machine.decide(probes);
    for (const char* target : {"claude", "codex", "srt"}) {
      std::vector<ExportLoss> losses;
      const std::vector<Decision> after = machine.reimported(target, losses).decide(probes);
      for (size_t i = 0; i < probes.size(); ++i) {
        if (before[i] == after[i]) continue;
        const std::string& probe = probes[i];
        const Drift drift = after[i] < before[i] ? Drift::kLooser : Drift::kStricter;
        const std::string section = probe.starts_with("host")  ? "network"
                                    : probe.starts_with("run") ? "commands"
                                    : probe.starts_with("env") ? "environment"
                                                               : "filesystem";
        const bool is_listed = std::ranges::any_of(losses, [&](const ExportLoss& loss) {
          const bool is_written = loss.origin.line > 0 && loss.key.starts_with(section);
          return loss.drift == drift && (is_written || (loss.what == "the workspace" && section == "filesystem"));
        });
        INFO(target << ": " << probe << " becomes " << to_string(after[i]) << "\n" << lower << "--\n" << upper);
        REQUIRE(is_listed);
        REQUIRE_FALSE((section == "filesystem" && drift == Drift::kLooser));
      }
    }
  }
}

TEST_CASE("an export holds nothing of the machine that made it") {
  const std::string target = GENERATE("claude", "codex", "codex-rules", "srt");
  const std::string policy =
      "filesystem.allow_write = ['~']\nfilesystem.deny_read = ['**/.env']\ncommands.ask = ['x *']\n";
  ExportMachine plain;
  plain.project(policy).given("/conf/more.toml", "filesystem.deny_write = ['/ws/gen', '/home/dev/x']");
  ExportMachine other("/srv/checkout", "/Users/other");
  other.project(policy).given("/conf/more.toml", "filesystem.deny_write = ['/srv/checkout/gen', '/Users/other/x']");
  other.places.environment = {{"CODEX_HOME", "/Users/other/moved"}};
  other.files.file("/config/policy.toml",
                   "commands.deny = ['mine *']\nnetwork.allow = ['mine.test']\n"
                   "filesystem.read_only = true\nenvironment.set.MINE = 'swordfish'");
  CHECK(plain.exported(target).text == other.exported(target).text);
  const std::string report = export_report(other.exported(target));
  CHECK_THAT(report, has(R"(/config/policy.toml:1: LOOSER: commands.deny = ["mine *"]: left out)"));
  CHECK_THAT(report, !has("swordfish"));
}

TEST_CASE("an export carries the credential stores and the protected names") {
  const std::string target = GENERATE("claude", "codex", "srt");
  ExportMachine machine;
  machine.project("extends = ['team/base.toml']\nfilesystem.allow_write = ['~/.config']")
      .files.file("/ws/team/base.toml", "");
  for (const char* name :
       {"~/.ssh\"", "~/.aws\"", ".mcp.json\"", ".claude\"", "team/base.toml\"", "~/.config/fish\"", "SSH_AUTH_SOCK"}) {
    CHECK_THAT(machine.exported(target).text, has(name));
  }
}

TEST_CASE("an entry of any key that the exporters do not know is listed") {
  const ExportMachine machine;
  const Key later{"later.deny", ValueType::kStringList, KeyEffect::kTightens, nullptr, nullptr, ""};
  const Entry entry{&later, {"later.deny", "x", {"p.toml", 3}}};
  for (const ExportTarget target : {ExportTarget::kClaude, ExportTarget::kCodex, ExportTarget::kSandboxRuntime}) {
    CHECK_THAT(export_report(export_policy(target, machine.settings(), machine.places, {entry})),
               has(R"(p.toml:3: LOOSER: later.deny = ["x"])"));
  }
}

TEST_CASE("each loss of an export has its line and its direction") {
  struct Case {
    const char* target;
    const char* policy;
    const char* listed;
    const char* written;
  };
  const Case cases[] = {
      {"srt", "limits.memory = '1GiB'", "LOOSER: limits.memory", ""},
      {"claude", "syscalls.deny = ['ptrace']", "LOOSER: syscalls.deny", ""},
      {"codex", "network.listen = [3000]", "stricter: network.listen", "enabled = false"},
      {"srt", "commands.deny = ['sudo *']", "LOOSER: commands.deny", ""},
      {"srt", "environment.deny = ['AWS_*']", "LOOSER: environment.deny", "AWS_SESSION_TOKEN"},
      {"claude", "environment.set.A = 'b'", "stricter: environment.set.A", ""},
      {"claude", "credential = [{env = 'MINE', hosts = ['x.test']}]", "stricter: credential", "\"MINE\""},
      {"claude", "network.http = [{host = 'x.test', methods = ['GET']}]", "stricter: network.http",
       "WebFetch(domain:x.test)"},
      {"claude", "filesystem.allow_read = ['~/.aws']", "stricter: filesystem.allow_read", ""},
      {"claude", "network.deny = ['10.0.0.0/8']", "LOOSER: network.deny", ""},
      {"codex", "network.allow = ['x.test:443']", "LOOSER: network.allow", "network_proxy = true"},
      {"codex", "network.allow = ['localhost:5432']", "stricter: network.allow", "enabled = false"},
      {"codex", "filesystem.deny_write = ['*.pem']", "stricter: filesystem.deny_write", R"("*.pem" = "deny")"},
      {"codex", "filesystem.deny_read = ['../x']", "LOOSER: filesystem.deny_read", ""},
      {"codex", "commands.default = 'ask'", "LOOSER: commands.default", ""},
      {"codex-rules", "commands.deny = ['* --force']", "LOOSER: commands.deny", ""},
      {"codex-rules", "commands.ask = ['curl x | sh *']", "stricter: commands.ask",
       R"(["curl", "x"], decision = "prompt")"},
  };
  for (const Case& one : cases) {
    INFO(one.target << ": " << one.policy);
    const Export exported = ExportMachine().project(cat('\n', one.policy)).exported(one.target);
    CHECK_THAT(export_report(exported), has(cat("/ws/policyc.toml:2: ", one.listed)));
    CHECK_THAT(exported.text, has(one.written));
  }
}

TEST_CASE("an export spells out the allowed addresses that a deny of localhost covers") {
  ExportMachine machine;
  machine.project("network.allow = ['127.0.0.2']\nnetwork.deny = ['localhost:22']");
  CHECK_THAT(machine.exported("srt").text, has("127.0.0.2:22"));
}

TEST_CASE("no exported command rule lets a command leave the sandbox unasked") {
  ExportMachine machine;
  machine.project("commands.allow = ['make *']\ncommands.outside = ['docker *']");
  CHECK_THAT(machine.exported("codex-rules").text, !has("make") && has(R"(["docker"], decision = "prompt")"));
  CHECK_THAT(machine.exported("claude").text,
             has("\"Bash(dangerouslyDisableSandbox:true)\",\n      \"Bash(docker *)\""));
  std::vector<ExportLoss> losses;
  CHECK(machine.reimported("claude", losses).settings().commands.ask.size() == 1);
}

}  // namespace policyc::test
