#include "runtime/git/gate_rules.h"

#include <algorithm>
#include <vector>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "compiler/policy/git_filter.h"
#include "compiler/sources/git_layout.h"

namespace policyc {

bool takes_detour(std::string_view path) {
  const std::vector<std::string_view> names = split(path, '/');
  const auto entered = std::ranges::find_if(names, [](std::string_view name) { return name != "." && name != ".."; });
  return std::find(entered, names.end(), "..") != names.end();
}

bool is_kept_git_folder(std::string_view folder) {
  return folder.find(".git/modules/") != std::string_view::npos ||
         folder.find(".git/worktrees/") != std::string_view::npos;
}

bool may_make_common_dir(const Policy& policy, const std::string& path) {
  return name_of(parent_of(parent_of(path))) == "worktrees" &&
         policy.files.gate(clean_path(path + "/../../../config")) == GateKind::kGitConfig;
}

VettedPointer vet_git_pointer(const Policy& policy, const std::string& path, std::string_view text, bool exists) {
  constexpr std::string_view kPrefix = "gitdir: ";
  const std::string tree(parent_of(path));
  const std::string named(text.starts_with(kPrefix) ? trim(text.substr(kPrefix.size())) : "");
  const ResolvedPath target = resolve_path(disk(), join_path(tree, named));
  if (const auto present = read_git_file(disk(), tree); present && resolve_path(disk(), *present).path == target.path)
    return {.is_unchanged = true};
  if (exists || !target.links.empty() || takes_detour(named) || printable(named) != named ||
      !is_kept_git_folder(target.path) || policy.files.gate(join_path(target.path, "config")) != GateKind::kGitConfig) {
    return {};
  }
  return {.text = cat(kPrefix, named, '\n')};
}

bool may_remove_git_file(const Policy& policy, const std::string& path, const std::optional<std::string>& content) {
  const GateKind gate = policy.files.gate(path);
  if (gate == GateKind::kGitFile) return !is_within(policy.places.workspace, parent_of(path));
  if (gate == GateKind::kNone || !is_kept_git_folder(parent_of(path))) return false;
  return gate != GateKind::kGitConfig ||
         (content && !git_config_objection(*content, "", [](const std::string&) { return true; }));
}

}  // namespace policyc
