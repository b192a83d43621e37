#include "hooks/harness/codex_setup.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "hooks/install/json_text.h"
#include "hooks/install/packaged_files.h"
#include "hooks/install/toml_edit.h"

namespace policyc {
namespace {

constexpr PackagedFile kCodexFiles[] = {
#include "codex_files.inc"
};
constexpr std::string_view kCodexRulesFile = "rules/policyc.rules";
constexpr std::string_view kCodexHookArguments = " hook codex";

std::string codex_file(std::string_view name, std::string_view executable) {
  return packaged_file(kCodexFiles, name, executable);
}

/// Trust is recorded by path, and Codex follows the symlinks in CODEX_HOME but not those in its default.
std::string find_codex_home(const InstallContext& context) {
  const std::string moved = variable(context.environment, "CODEX_HOME");
  if (!moved.empty()) return resolve_path(disk(), join_path(context.folder, moved)).path;
  const std::string home = variable(context.environment, "HOME");
  return clean_path(join_path(home.starts_with('/') ? home : context.home, ".codex"));
}

/// "PreToolUse" becomes "pre_tool_use".
std::string codex_event_key(std::string_view event) {
  std::string key;
  for (const char c : event) key += c >= 'A' && c <= 'Z' && !key.empty() ? cat('_', c) : cat(c);
  return ascii_lower(key);
}

/// Codex hashes a group with its defaults filled in, as compact JSON with sorted keys.
std::string codex_trust_hash(std::string_view event, nlohmann::json group) {
  group["event_name"] = codex_event_key(event);
  group["hooks"][0]["async"] = false;
  return "sha256:" + sha256_hex(group.dump());
}

/// Whether a group of hooks is all ours, from this executable or from one installed elsewhere.
bool is_our_codex_group(const Node& group, std::string_view executable) {
  const Node* hooks = group.find("hooks");
  return hooks != nullptr && !hooks->children.empty() && std::ranges::all_of(hooks->children, [&](const Node& hook) {
           const Node* command = hook.find("command");
           if (command == nullptr || !command->text.ends_with(kCodexHookArguments)) return false;
           const std::string program = command->text.substr(0, command->text.size() - kCodexHookArguments.size());
           return program == executable || name_of("/" + program).starts_with("policyc");
         });
}

/// hooks.json, and the trust that config.toml records for each hook by its place in that file.
class CodexHooks {
 public:
  explicit CodexHooks(const InstallContext& context)
      : executable_(context.executable),
        home_(find_codex_home(context)),
        hooks_path_(join_path(home_, "hooks.json")),
        config_path_(join_path(home_, "config.toml")),
        hooks_(hooks_path_),
        config_(text_or_empty(config_path_)),
        wanted_(nlohmann::json::parse(codex_file("hooks.json", executable_)).at("hooks")) {}

  std::vector<FileChange> install() {
    for (const auto& [event, groups] : wanted_.items()) {
      if (!current_index(event)) {
        remove_ours(event);
        hooks_.append({"hooks", event}, groups[0].dump(2));
      }
      const std::string key = trust_key(event, current_index(event).value(), 0);
      config_ = set_toml_value(config_, config_path_, {"hooks", "state", key, "trusted_hash"},
                               in_quotes(codex_trust_hash(event, groups[0])));
      config_ = remove_toml_value(config_, config_path_, {"hooks", "state", key, "enabled"});
    }
    // The hook comes last, since its commands need the rules.
    return {{rules_path(), codex_file(kCodexRulesFile, executable_)},
            {config_path_, config_},
            {hooks_path_, hooks_.text()}};
  }

  std::vector<FileChange> uninstall() {
    std::vector<FileChange> changes;
    if (installed()) {
      for (const auto& [event, groups] : wanted_.items()) remove_ours(event);
      const bool nothing_left =
          std::ranges::all_of(hooks_.text(), [](char c) { return c <= ' ' || c == '{' || c == '}'; });
      changes.push_back({hooks_path_, nothing_left ? std::nullopt : std::optional(hooks_.text())});
      changes.push_back({config_path_, config_.empty() ? std::nullopt : std::optional(config_)});
    }
    changes.push_back({rules_path(), std::nullopt});
    return changes;
  }

  HookStatus diagnose(const std::string& folder) const {
    if (!installed()) return {};
    std::vector<HookFinding> findings = hindering_codex_settings(home_, folder);
    const auto reinstall = [&](const std::string& path, std::string_view problem) {
      findings.push_back({cat(printable(path), ": ", problem), "policyc install codex"});
    };
    if (!nlohmann::json::accept(text_or_empty(hooks_path_))) {
      findings.push_back({cat(printable(hooks_path_), " is not plain JSON, so Codex skips every hook in it"),
                          "remove its comments and trailing commas"});
    }
    for (const auto& [event, groups] : wanted_.items()) {
      const std::optional<size_t> index = current_index(event);
      if (!index) {
        reinstall(hooks_path_, cat("the ", event, " hook is missing, changed, or runs another policyc"));
        continue;
      }
      const Node trust = trust_of(trust_key(event, *index, 0));
      const Node* hash = trust.find("trusted_hash");
      if (const Node* enabled = trust.find("enabled"); enabled != nullptr && !enabled->is_true()) {
        reinstall(config_path_, cat("the ", event, " hook is switched off"));
      } else if (hash == nullptr || hash->text != codex_trust_hash(event, groups[0])) {
        reinstall(config_path_, cat("the ", event, " hook is not trusted, so Codex skips it"));
      }
    }
    if (text_or_empty(rules_path()) != codex_file(kCodexRulesFile, executable_)) {
      reinstall(rules_path(), "the rules are missing or changed, so commands may not start");
    }
    return {true, std::move(findings)};
  }

 private:
  std::string rules_path() const { return join_path(home_, kCodexRulesFile); }

  std::vector<Node> groups_of(const std::string& event) const {
    return hooks_.get({"hooks", event}).value_or(Node()).children;
  }

  size_t count_ours(const std::string& event) const {
    return static_cast<size_t>(std::ranges::count_if(
        groups_of(event), [&](const Node& group) { return is_our_codex_group(group, executable_); }));
  }

  bool installed() const {
    for (const auto& [event, groups] : wanted_.items()) {
      if (count_ours(event) > 0) return true;
    }
    return false;
  }

  static bool same_json(const Node& node, const nlohmann::json& value) {
    if (!value.is_structured()) {
      return value.is_string() ? node.kind == Node::Kind::kString && value == node.text
                               : node.kind != Node::Kind::kString && value.dump() == node.text;
    }
    if (node.kind != (value.is_array() ? Node::Kind::kList : Node::Kind::kTable)) return false;
    size_t index = 0;
    return node.children.size() == value.size() && std::ranges::all_of(node.children, [&](const Node& child) {
             if (value.is_array()) return same_json(child, value[index++]);
             return value.contains(child.key) && same_json(child, value[child.key]);
           });
  }

  /// Where our group is, if there is just one and it is as it should be.
  std::optional<size_t> current_index(const std::string& event) const {
    const std::vector<Node> groups = groups_of(event);
    const auto ours =
        std::ranges::find_if(groups, [&](const Node& group) { return same_json(group, wanted_[event][0]); });
    if (ours == groups.end() || count_ours(event) != 1) return std::nullopt;
    return ours - groups.begin();
  }

  std::string trust_key(std::string_view event, size_t group, size_t hook) const {
    return cat(hooks_path_, ':', codex_event_key(event), ':', group, ':', hook);
  }

  Node trust_of(const std::string& key) const {
    const Node config = parse_toml(config_, config_path_);
    const Node* node = &config;
    for (const std::string_view part : std::initializer_list<std::string_view>{"hooks", "state", key}) {
      node = node->find(part);
      if (node == nullptr) return {};
    }
    return *node;
  }

  /// With an empty `to`, the trust is dropped.
  void move_trust(const std::string& from, const std::string& to) {
    const Node trust = trust_of(from);
    for (const Node& member : trust.children) {
      config_ = remove_toml_value(config_, config_path_, {"hooks", "state", from, member.key});
      if (to.empty()) continue;
      config_ = set_toml_value(config_, config_path_, {"hooks", "state", to, member.key},
                               member.kind == Node::Kind::kString ? in_quotes(member.text) : member.text);
    }
  }

  /// The user's later groups move up, and their trust must move with them.
  void remove_ours(const std::string& event) {
    const auto is_ours = [&](const Node& group) { return is_our_codex_group(group, executable_); };
    const std::vector<Node> groups = groups_of(event);
    size_t kept = 0;
    for (size_t index = 0; index < groups.size(); ++index) {
      const bool ours = is_ours(groups[index]);
      const Node* hooks = groups[index].find("hooks");
      for (size_t hook = 0; hooks != nullptr && hook < hooks->children.size() && (ours || kept != index); ++hook) {
        move_trust(trust_key(event, index, hook), ours ? "" : trust_key(event, kept, hook));
      }
      kept += ours ? 0 : 1;
    }
    if (kept < groups.size()) hooks_.remove_items({"hooks", event}, is_ours);
  }

  std::string executable_;
  std::string home_;
  std::string hooks_path_;
  std::string config_path_;
  JsonText hooks_;
  std::string config_;
  nlohmann::json wanted_;
};

}  // namespace

std::vector<FileChange> install_codex(const InstallContext& context) {
  if (shell_word(context.executable) != context.executable) {
    throw Error(cat("Codex's rules cannot match ", in_quotes(context.executable),
                    ", which needs quoting; move policyc to a path with no spaces or special characters"));
  }
  return CodexHooks(context).install();
}

std::vector<FileChange> uninstall_codex(const InstallContext& context) { return CodexHooks(context).uninstall(); }

HookStatus diagnose_codex(const InstallContext& context) { return CodexHooks(context).diagnose(context.folder); }

}  // namespace policyc
