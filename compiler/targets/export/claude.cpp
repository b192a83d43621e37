// Claude Code's settings, and those of sandbox-runtime, on which its sandbox is built.
#include <algorithm>
#include <cctype>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/command_pattern.h"
#include "compiler/policy/environment_policy.h"
#include "compiler/targets/export/draft.h"

namespace policyc {
namespace {

/// These targets remove variables only by name, so a pattern is tried on the names that commonly hold a secret.
constexpr std::string_view kCommonSecretNames[] = {
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_SECRET",
    "CARGO_REGISTRY_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "GEMINI_API_KEY",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "GOOGLE_API_KEY",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HF_TOKEN",
    "NODE_AUTH_TOKEN",
    "NPM_TOKEN",
    "OPENAI_API_KEY",
    "PGPASSWORD",
    "TWINE_PASSWORD",
    "VAULT_TOKEN",
};

bool is_plain_variable_name(std::string_view name) {
  return std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
}

std::string as_permission_rule(std::string_view tool, std::string_view content) {
  std::string rule = cat(tool, '(');
  for (const char letter : content) {
    if (letter == '(' || letter == ')' || letter == '\\') rule += '\\';
    rule += letter;
  }
  return rule + ')';
}

/// The part that both tools read.
class SandboxSection {
 public:
  SandboxSection(ExportDraft& draft, std::string prefix)
      : files(portable_files(draft)), hosts(portable_hosts(draft)), draft_(draft), prefix_(std::move(prefix)) {
    hold_hidden_paths();
  }

  void set(std::string_view key, std::string scalar) const { add_key(key).scalar = std::move(scalar); }
  void set_list(std::string_view key, std::vector<std::string> strings) const {
    for (std::string& text : strings) text = in_quotes(text);
    add_key(key).items = std::move(strings);
  }

  void write() const {
    set_paths("filesystem.allowWrite", files.allow_write);
    set_paths("filesystem.denyWrite", files.deny_write);
    set_paths("filesystem.denyRead", files.deny_read);
    set_paths("filesystem.allowRead", files.allow_read);
    for (const PortablePath& deny : files.deny_write) {
      if (!deny.has_wildcard()) continue;
      draft_.lose(Drift::kLooser, deny.rule,
                  deny.rule.key == "filesystem.deny_read"
                      ? "on Linux a command can create a new match; macOS holds it"
                      : "on Linux the target's sandbox skips a write deny with a wildcard; macOS holds it");
    }
    for (const PortablePath& deny : files.deny_read) {
      if (!deny.has_wildcard() || deny.pattern.base() != "/") continue;
      draft_.lose(Drift::kLooser, deny.rule,
                  "on Linux the target's sandbox skips a wildcard in the first folder; macOS holds it");
    }
    set_list(prefix_ + "network.allowedDomains", hosts.allow);
    set_list(prefix_ + "network.deniedDomains", hosts.deny);
    set(prefix_ + "network.strictAllowlist", "true");
    write_variables();
    draft_.lose_built_in(Drift::kStricter, "git's config, .claude/worktrees and new entries in /tmp",
                         "they are read-only");
  }

  PortableFiles files;
  PortableHosts hosts;

 private:
  ExportedKey& add_key(std::string_view dotted) const {
    const std::vector<std::string_view> path = split(dotted, '.');
    return draft_.result.keys.emplace_back(ExportedKey{{path.begin(), path.end()}});
  }

  void set_paths(std::string_view key, const PortablePaths& paths) const {
    std::vector<std::string> list;
    for (const PortablePath& path : paths) {
      add_once(list, path.str());
      if (path.has_wildcard()) add_once(list, path.str() + "/**");  // A pattern does not cover what is beneath it.
    }
    set_list(cat(prefix_, key), std::move(list));
  }

  /// Here a hidden path can still be written, unless it is denied as well.
  void hold_hidden_paths() {
    for (const PortablePath& deny : files.deny_read) {
      if (!files.cuts_into_grant(deny)) continue;
      const auto is_covered = [&](const PortablePath& path) { return deny.pattern.covers(path.pattern.base()); };
      files.deny_write.push_back(deny);
      for (const PortablePath& allow : files.allow_read) {
        if (is_covered(allow)) draft_.lose(Drift::kStricter, allow.rule, "it is readable, but not writable");
      }
    }
  }

  void write_variables() const {
    EnvironmentSettings settings = draft_.settings.environment;
    for (const Rule& rule : settings.set) draft_.lose(Drift::kStricter, rule, "the variable is not set");
    settings.set.clear();
    for (const Rule& rule : draft_.settings.network.credentials) {
      draft_.lose(Drift::kStricter, rule, "the variable is removed, and no request gets the secret");
      settings.deny.push_back({"environment.deny", rule.text, {.layer = Layer::kProject}});
    }
    Environment names;
    for (const std::string_view name : kCommonSecretNames) names[std::string(name)] = "";
    for (const Rule& rule : settings.deny) {
      if (is_plain_variable_name(rule.text)) {
        names[rule.text] = "";
      } else {
        draft_.lose(Drift::kLooser, rule, "the target takes no patterns, so only well-known names are removed");
      }
    }
    const Environment kept = filter_environment(settings, names);
    std::vector<std::string> items;
    for (const auto& [name, value] : names) {
      if (!kept.contains(name)) items.push_back(cat(R"({ "name": )", in_quotes(name), R"(, "mode": "deny" })"));
    }
    add_key(prefix_ + "credentials.envVars").items = std::move(items);
  }

  ExportDraft& draft_;
  std::string prefix_;
};

/// In a permission rule, one slash starts at the project and two at the root.
std::string as_path_rule(std::string_view tool, const PortablePath& path) {
  constexpr std::string_view kStarts[] = {"/", "~/", "//"};
  return as_permission_rule(tool, cat(kStarts[static_cast<size_t>(path.anchor)], path.glob.empty() ? "**" : path.glob));
}

/// The patterns for a rule, which are several if it is one of Codex's with alternatives.
std::vector<std::string> bash_patterns(ExportDraft& draft, const Rule& rule) {
  constexpr size_t kMostPatterns = 1024;
  if (!rule.prefix) return {rule.text};
  std::vector<std::string> patterns = {""};
  for (const std::vector<std::string>& choices : rule.prefix->words) {
    if (patterns.size() * choices.size() > kMostPatterns) {
      draft.lose(Drift::kStricter, rule, cat("it has more than ", kMostPatterns, " alternatives"));
      if (find_key(rule.key)->effect == KeyEffect::kWidens) return {};
      break;
    }
    std::vector<std::string> longer;
    for (const std::string& start : patterns) {
      for (const std::string& word : choices) longer.push_back(cat(start, pattern_for_word(word), ' '));
    }
    patterns = std::move(longer);
  }
  for (std::string& pattern : patterns) pattern += '*';
  return patterns;
}

struct PermissionLists {
  std::vector<std::string> allow;
  std::vector<std::string> ask;
  std::vector<std::string> deny;
};

void add_file_tool_rules(ExportDraft& draft, const PortableFiles& files, PermissionLists& lists) {
  constexpr std::string_view kOnlyAsks = "commands are stopped, but Claude Code's own tools only ask";
  for (const PortablePath& deny : files.deny_read) {
    // Nothing reopens a Read rule, and those tools must be able to read the project and their own working files.
    const bool is_own = deny.rule.origin.layer == Layer::kDefaults && deny.str() == "~/.claude";
    const bool holds_project = deny.pattern.covers(draft.places.workspace) && !files.hides(draft.places.workspace);
    if (is_own) add_once(lists.deny, "Read(~/.claude/.credentials.json)");
    if (is_own || holds_project || deny.climbs()) {
      draft.lose(Drift::kLooser, deny.rule, kOnlyAsks);
      continue;
    }
    add_once(lists.deny, as_path_rule("Read", deny));
    for (const PortablePath& allow : files.allow_read) {
      if (!deny.pattern.covers(allow.pattern.base())) continue;
      draft.lose(Drift::kStricter, allow.rule, "commands can read it, but Claude Code's own tools cannot");
    }
  }
  for (const PortablePath& deny : files.deny_write) {
    if (deny.climbs()) {
      draft.lose(Drift::kLooser, deny.rule, kOnlyAsks);
    } else {
      // As under the hook, an edit to a protected file goes to a person.
      add_once(deny.rule.key.empty() ? lists.ask : lists.deny, as_path_rule("Edit", deny));
    }
  }
  draft.lose_built_in(Drift::kLooser, "unlisted folders and hosts", "Edit, Write and WebFetch ask instead of refusing");
  draft.lose_built_in(Drift::kLooser, "a command that reaches for an unlisted host",
                      "Claude Code asks, as it ignores strictAllowlist in a project's settings");
}

}  // namespace

void export_claude(ExportDraft& draft) {
  SandboxSection section(draft, "sandbox.");
  PortableFiles& files = section.files;
  if (!files.is_granted(draft.places.workspace) && !files.writes_workspace()) {
    const Origin origin = draft.settings.filesystem.read_only.value_or(Origin{std::string(kBuiltIn)});
    files.deny_write.push_back({PortablePath::Anchor::kWorkspace,
                                "",
                                PathPattern(draft.places.workspace),
                                {"filesystem.read_only", "true", origin}});
    for (const PortablePath& grant : files.allow_write) {
      if (!is_within(grant.pattern.base(), draft.places.workspace)) continue;
      draft.lose(Drift::kStricter, grant.rule, "no part of a read-only project is writable in Claude Code");
    }
  }

  const CommandSettings& commands = draft.settings.commands;
  PermissionLists lists;
  std::vector<std::string> excluded;
  const auto add_commands = [&](std::vector<std::string>& list, const Rules& rules) {
    for (const Rule& rule : rules) {
      for (const std::string& pattern : bash_patterns(draft, rule)) add_once(list, as_permission_rule("Bash", pattern));
    }
  };
  add_commands(lists.allow, commands.allow);
  add_commands(lists.ask, commands.ask);
  add_commands(lists.deny, commands.deny);
  if (!commands.no_escalation) {
    // Without these an allow rule would let a command leave the sandbox unasked.
    lists.ask.emplace_back("Bash(dangerouslyDisableSandbox:true)");
    add_commands(lists.ask, commands.outside);
    for (const Rule& rule : commands.outside) add_once(excluded, rule.text);
  }
  if (!commands.ask.empty() || !commands.deny.empty()) {
    draft.lose_built_in(Drift::kLooser, "command rules", "Claude Code does not look into bash -c, eval or find -exec");
  }
  add_file_tool_rules(draft, files, lists);
  for (const PortablePath& allow : files.allow_read) {
    const auto is_store = [&](const Rule& deny) {
      return deny.origin.layer == Layer::kDefaults && is_within(allow.str(), deny.text);
    };
    if (allow.rule.origin.layer == Layer::kDefaults ||
        std::ranges::none_of(draft.settings.filesystem.deny_read, is_store))
      continue;
    draft.lose(Drift::kStricter, allow.rule,
               "Claude Code may hide this store itself, until the user's own settings reopen it");
  }
  for (const std::string& host : section.hosts.deny) {
    if (host.find(':') == std::string::npos) add_once(lists.deny, as_permission_rule("WebFetch", "domain:" + host));
  }

  section.set_list("permissions.allow", lists.allow);
  section.set_list("permissions.ask", lists.ask);
  section.set_list("permissions.deny", lists.deny);
  section.set("sandbox.enabled", "true");
  section.set("sandbox.failIfUnavailable", "true");
  section.set("sandbox.autoAllowBashIfSandboxed", commands.ask_by_default ? "false" : "true");
  section.set("sandbox.allowUnsandboxedCommands", commands.no_escalation ? "false" : "");
  section.set_list("sandbox.excludedCommands", excluded);
  section.write();
}

void export_sandbox_runtime(ExportDraft& draft) {
  const SandboxSection section(draft, "");
  section.write();
  section.set_list("network.deniedResolvedAddresses", section.hosts.denied_ranges);

  constexpr std::string_view kReason = "sandbox-runtime does not judge commands";
  const CommandSettings& commands = draft.settings.commands;
  if (commands.ask_by_default)
    draft.lose(Drift::kLooser, {"commands.default", "ask", *commands.ask_by_default}, kReason);
  for (const Rule& rule : commands.deny) draft.lose(Drift::kLooser, rule, kReason);
  for (const Rule& rule : commands.ask) draft.lose(Drift::kLooser, rule, kReason);
  for (const Rule& rule : commands.outside) draft.lose(Drift::kStricter, rule, kReason);
}

}  // namespace policyc
