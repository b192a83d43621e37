// Finds the settings of Codex's that would keep the installed hook from working.
#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/document.h"
#include "hooks/harness/codex_setup.h"

namespace policyc {
namespace {

constexpr const char* kCodexRequirements = "/etc/codex/requirements.toml";
/// Codex ignores allow rules under this model.
constexpr std::string_view kModelKeptInCodexSandbox = "gpt-daybreak-blue-latest";

struct CodexSetting {
  const Node* node = nullptr;
  std::string place;  ///< "file:line", safe to print.
};

class CodexConfigs {
 public:
  /// Each file overrides those before it.
  void add(const std::string& path) {
    if (const Result<std::string> text = read_file(path, kMaxDocumentBytes))
      files_.emplace_back(path, parse_toml(*text, path));
  }

  CodexSetting find(std::initializer_list<std::string_view> key) const {
    CodexSetting found;
    for (const auto& [path, root] : files_) {
      const Node* node = &root;
      for (const std::string_view part : key) node = node != nullptr ? node->find(part) : nullptr;
      if (node != nullptr) found = {node, cat(printable(path), ':', node->key_position.line)};
    }
    return found;
  }

 private:
  std::vector<std::pair<std::string, Node>> files_;
};

/// A project's files count whether or not Codex trusts it yet, since starting a session there can record that trust.
CodexConfigs read_codex_configs(const std::string& codex_home, const std::string& folder) {
  std::vector<std::string> project;
  for (std::string_view at = folder;; at = parent_of(at)) {
    project.insert(project.begin(), join_path(at, ".codex/config.toml"));
    if (disk().type_of(join_path(at, ".git"))) break;
    if (at == "/") {
      project = {project.back()};
      break;
    }
  }
  CodexConfigs configs;
  configs.add("/etc/codex/config.toml");
  configs.add(join_path(codex_home, "config.toml"));
  for (const std::string& path : project) configs.add(path);
  configs.add("/etc/codex/managed_config.toml");
  configs.add(kCodexRequirements);
  return configs;
}

bool denies_a_codex_path(const Node& node) {
  return node.text == "deny" || node.text == "none" || std::ranges::any_of(node.children, denies_a_codex_path);
}

/// Where the active permission profile, or one that it extends, denies a path.
std::string place_of_codex_deny(const CodexConfigs& configs) {
  constexpr int kMaxExtends = 32;
  const Node* name = configs.find({"default_permissions"}).node;
  for (int depth = 0; name != nullptr && depth < kMaxExtends; ++depth) {
    const CodexSetting paths = configs.find({"permissions", name->text, "filesystem"});
    if (paths.node != nullptr && denies_a_codex_path(*paths.node)) return paths.place;
    name = configs.find({"permissions", name->text, "extends"}).node;
  }
  return {};
}

}  // namespace

std::vector<HookFinding> hindering_codex_settings(const std::string& codex_home, const std::string& folder) {
  const CodexConfigs configs = read_codex_configs(codex_home, folder);
  std::vector<HookFinding> findings;
  if (const CodexSetting hooks = configs.find({"features", "hooks"}); hooks.node != nullptr && !hooks.node->is_true()) {
    findings.push_back({cat(hooks.place, ": features.hooks = false switches every hook off"), "remove that line"});
  }
  if (const CodexSetting only = configs.find({"allow_managed_hooks_only"});
      only.node != nullptr && only.node->is_true()) {
    findings.push_back({cat(only.place, ": allow_managed_hooks_only switches the user's hooks off"),
                        cat("ask the administrator to add policyc's hooks to ", kCodexRequirements)});
  }
  constexpr std::string_view kNested = " keeps policyc inside Codex's own sandbox, where commands may not start";
  if (const std::string place = place_of_codex_deny(configs); !place.empty()) {
    findings.push_back({cat(place, ": a permission profile that denies a path", kNested),
                        "move those paths to filesystem.deny_read in policyc's policy"});
  }
  if (const CodexSetting model = configs.find({"model"});
      model.node != nullptr && model.node->text == kModelKeptInCodexSandbox) {
    findings.push_back({cat(model.place, ": this model", kNested), "choose another model"});
  }
  return findings;
}

}  // namespace policyc
