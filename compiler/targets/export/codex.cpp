// Codex's config.toml, with a permission profile, and its rules file.
#include <algorithm>
#include <map>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/command_pattern.h"
#include "compiler/targets/export/draft.h"

namespace policyc {
namespace {

std::string quoted_list(std::vector<std::string> words, std::string_view separator = ", ") {
  for (std::string& word : words) word = in_quotes(word);
  return join(words, separator);
}

/// In a profile the deeper entry wins, so each entry says what holds at its path, whichever rule it came from.
class ProfilePaths {
 public:
  explicit ProfilePaths(ExportDraft& draft) : draft_(draft), files_(portable_files(draft)) {
    // Codex keeps all of .git read-only. On Linux it cannot start with two paths under one absent folder.
    std::erase_if(files_.deny_write,
                  [](const PortablePath& deny) { return deny.rule.key.empty() && deny.glob.starts_with(".git/"); });
    for (PortablePath& deny : files_.deny_write) {
      if (!deny.rule.key.empty() || !deny.glob.starts_with(".github/")) continue;
      deny.glob = ".github";
      deny.pattern = PathPattern(draft.places.workspace, deny.glob);
    }
    draft.lose_built_in(Drift::kStricter, ".git, .github and .claude/worktrees", "they are read-only as a whole");
    for (const PortablePath& deny : files_.deny_read) add(deny);
    for (const PortablePath& grant : files_.allow_write) add(grant);
    for (const PortablePath& allow : files_.allow_read) {
      add(allow);
      draft.lose(Drift::kStricter, allow.rule, "on Linux, Codex may keep a path inside a hidden folder hidden");
    }
    for (const PortablePath& deny : files_.deny_write) {
      if (deny.has_wildcard() && !files_.cuts_into_grant(deny) && !is_within(deny.pattern.base(), "/tmp")) continue;
      if (add(deny) && deny.has_wildcard()) {
        draft.lose(Drift::kStricter, deny.rule, "the matches are hidden too, as a wildcard can only deny in Codex");
      }
    }
  }

  bool writes_workspace() const { return files_.writes_workspace(); }

  std::string table(bool of_workspace) const {
    std::string lines;
    for (const auto& [text, entry] : entries_) {
      if (text.starts_with('.') != of_workspace || is_said_above(entry)) continue;
      // A leading "./" is refused.
      lines += cat(in_quotes(text.starts_with("./") ? text.substr(2) : text), " = ", in_quotes(entry.access), '\n');
    }
    return lines;
  }

 private:
  struct Said {
    std::string path;  ///< On this machine. Empty for a pattern.
    std::string_view access;
    PortablePath::Anchor anchor;
  };

  bool add(const PortablePath& path) {
    if (path.climbs() || (path.has_wildcard() && path.pattern.base() == "/")) {
      draft_.lose(Drift::kLooser, path.rule, R"(left out, as Codex takes no ".." and no wildcard in the first folder)");
      return false;
    }
    if (path.has_wildcard()) {
      // The one matches only files, and the other only what is in folders.
      for (const char* tail : {"", "/**"}) entries_[path.str() + tail] = {"", "deny", path.anchor};
      return true;
    }
    const std::string& base = path.pattern.base();
    entries_[path.str()] = {base,
                            files_.hides(base)        ? "deny"
                            : files_.is_granted(base) ? "write"
                                                      : "read",
                            path.anchor};
    return true;
  }

  bool is_said_above(const Said& entry) const {
    const Said* nearest = nullptr;
    for (const auto& [text, other] : entries_) {
      if (entry.path.empty() || other.path.empty() || other.path == entry.path || !is_within(entry.path, other.path))
        continue;
      if (nearest == nullptr || other.path.size() > nearest->path.size()) nearest = &other;
    }
    return nearest != nullptr && nearest->anchor == entry.anchor && nearest->access == entry.access;
  }

  ExportDraft& draft_;
  PortableFiles files_;
  std::map<std::string, Said> entries_;
};

/// Codex knows only `*` and `?`, and ignores case.
std::string as_exclude_pattern(std::string_view pattern) {
  std::string plain;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '\\' && at + 1 < pattern.size()) {
      plain += pattern[++at];
    } else if (pattern[at] != '[') {
      plain += pattern[at];
    } else if (const std::string set = ascii_lower(pattern.substr(at, 4));
               set.size() == 4 && set[1] == set[2] && set[3] == ']' && set[1] >= 'a' && set[1] <= 'z') {
      plain += pattern[at + 1];
      at += 3;
    } else {
      return plain + '*';
    }
  }
  return plain;
}

std::string environment_tables(ExportDraft& draft) {
  const EnvironmentSettings& settings = draft.settings.environment;
  std::vector<std::string> excluded;
  for (const Rule& rule : settings.deny) {
    const bool is_default = rule.origin.layer == Layer::kDefaults;
    if (is_default && std::ranges::count(settings.allow, rule.text, &Rule::text) > 0) continue;
    const std::string pattern = as_exclude_pattern(rule.text);
    add_once(excluded, pattern);
    if (!is_default) draft.lose(Drift::kStricter, rule, cat("Codex removes ", in_quotes(pattern), " in any case"));
  }
  for (const Rule& rule : settings.allow) {
    const auto removes = [&](const std::string& pattern) {
      return name_matches(ascii_lower(pattern), ascii_lower(rule.text));
    };
    if (rule.text.find_first_of("*?[") == std::string::npos && std::ranges::none_of(excluded, removes)) continue;
    draft.lose(Drift::kStricter, rule, "Codex makes no exception to a pattern that removes variables");
  }
  for (const Rule& rule : draft.settings.network.credentials) {
    add_once(excluded, rule.text);
    draft.lose(Drift::kStricter, rule, "the variable is removed, and no request gets the secret");
  }
  std::string text = cat("\n[shell_environment_policy]\nexclude = [\n  ", quoted_list(excluded, ",\n  "), "\n]\n");
  std::map<std::string, std::string> values;
  for (const Rule& rule : settings.set) {
    const size_t equals = rule.text.find('=');
    values[rule.text.substr(0, equals)] = rule.text.substr(equals + 1);
  }
  if (!values.empty()) text += "\n[shell_environment_policy.set]\n";
  for (const auto& [name, value] : values) text += cat(in_quotes(name), " = ", in_quotes(value), '\n');
  return text;
}

/// The alternatives for each word of a prefix that covers the rule. Empty if there is none.
std::vector<std::vector<std::string>> covering_prefix(ExportDraft& draft, const Rule& rule) {
  if (rule.prefix) return rule.prefix->words;
  const CommandPattern pattern(rule.text);
  std::vector<std::string> words = pattern.first_words();
  // Codex splits a line before it looks at the rules.
  words.erase(std::ranges::find_if(
                  words, [](const std::string& word) { return word.find_first_of("|&;<>") != std::string::npos; }),
              words.end());
  if (words.empty() || words.front().empty()) {
    draft.lose(Drift::kLooser, rule, "left out, as a rule of Codex's must start with a program's whole name");
    return {};
  }
  const bool is_exact = pattern.has_wildcard() && pattern.matches(join(words, std::string(1, kWordBreak)), true);
  if (!is_exact) {
    draft.lose(Drift::kStricter, rule,
               cat("it applies to every command that starts with ", in_quotes(join(words, " "))));
  }
  std::vector<std::vector<std::string>> prefix;
  prefix.reserve(words.size());
  for (const std::string& word : words) prefix.push_back({word});
  return prefix;
}

void add_prefix_rules(ExportDraft& draft, const Rules& rules, std::string_view decision) {
  for (const Rule& rule : rules) {
    std::vector<std::string> words;
    for (const std::vector<std::string>& choices : covering_prefix(draft, rule)) {
      words.push_back(choices.size() == 1 ? in_quotes(choices[0]) : cat('[', quoted_list(choices), ']'));
    }
    if (words.empty()) continue;
    draft.result.text += cat("prefix_rule(pattern = [", join(words, ", "), "], decision = ", in_quotes(decision),
                             trim(rule.reason).empty() ? "" : ", justification = " + in_quotes(rule.reason), ")\n");
  }
}

}  // namespace

void export_codex_config(ExportDraft& draft) {
  const ProfilePaths paths(draft);
  const PortableHosts hosts = portable_hosts(draft);
  const CommandSettings& commands = draft.settings.commands;
  std::string& text = draft.result.text;

  text = "default_permissions = \"policyc\"\n";
  if (commands.no_escalation) {
    text += "approval_policy = { granular = { sandbox_approval = false, rules = true, mcp_elicitations = true } }\n";
  }
  // Without the proxy, an enabled network is open to every host.
  if (!hosts.allow.empty()) text += "\n[features]\nnetwork_proxy = true\n";
  text += cat("\n[permissions.policyc]\nextends = ", paths.writes_workspace() ? "\":workspace\"" : "\":read-only\"",
              "\n\n[permissions.policyc.filesystem]\n\":tmpdir\" = \"write\"\n", paths.table(false),
              "\n[permissions.policyc.filesystem.\":workspace_roots\"]\n", paths.table(true),
              "\n[permissions.policyc.network]\nenabled = ", hosts.allow.empty() ? "false" : "true", '\n');
  if (!hosts.allow.empty()) {
    text += "\n[permissions.policyc.network.domains]\n";
    for (const std::string& host : hosts.allow) {
      if (std::ranges::count(hosts.deny, host) == 0) text += in_quotes(host) + " = \"allow\"\n";
    }
    for (const std::string& host : hosts.deny) text += in_quotes(host) + " = \"deny\"\n";
  }
  text += environment_tables(draft);

  draft.lose_built_in(Drift::kLooser, "temporary folders", "other programs' files in them are writable too");
  if (!hosts.allow.empty()) {
    draft.lose_built_in(Drift::kStricter, "allowed names with a private address", "Codex refuses them");
  }
  if (commands.ask_by_default) {
    draft.lose(Drift::kLooser, {"commands.default", "ask", *commands.ask_by_default},
               "Codex runs an unmatched command in its sandbox with no prompt");
  }
  // Leaving out the absent names would avoid this, but a command could then create another agent's settings.
  draft.result.notes.emplace_back(
      "on Linux, Codex sometimes fails to start a session with \"failed to load AGENTS.md instructions\" while a\n"
      "  protected path is absent. Start it again.");
  if (!commands.deny.empty() || !commands.ask.empty() || !commands.outside.empty()) {
    draft.result.notes.emplace_back(
        "the policy's command rules are not in this file; also run:\n"
        "  policyc compile --target codex-rules -o .codex/rules/team.rules");
  }
}

/// `commands.allow` is not written: an allow rule of Codex's runs the command outside its sandbox.
void export_codex_rules(ExportDraft& draft) {
  const CommandSettings& commands = draft.settings.commands;
  add_prefix_rules(draft, commands.deny, "forbidden");
  add_prefix_rules(draft, commands.ask, "prompt");
  if (!draft.result.text.empty()) {
    draft.lose_built_in(Drift::kLooser, "command rules",
                        "Codex does not apply them to a line with a redirection, a variable or a wrapper such as env");
  }
  if (commands.no_escalation) return;
  add_prefix_rules(draft, commands.outside, "prompt");
  for (const Rule& rule : commands.outside) {
    draft.lose(Drift::kStricter, rule, "Codex prompts, but leaves its sandbox only if the model asks for that");
  }
}

}  // namespace policyc
