#include "runtime/vm/changes_git.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "compiler/sources/git_layout.h"
#include "runtime/git/git_gate.h"

namespace policyc {
namespace {

bool is_inner_git_folder(std::string_view folder) {
  return folder.find(".git/modules/") != std::string_view::npos ||
         folder.find(".git/worktrees/") != std::string_view::npos;
}

Verdict git_gate_denial(std::string_view reason) {
  return {Decision::kDeny, cat("always protected: ", reason), std::string(kBuiltIn)};
}

bool pass_git_config(const Policy& policy, ChangeStep& step, std::string after, Verdict& denial) {
  const std::string before = step.old_text.value_or("");
  const WorkTreeCheck check = work_tree_check(policy, step.path);
  denial = {Decision::kAllow};
  if (const auto objection = git_config_objection(before, after, check)) {
    // The file holds a whole run's edits, so one bad key should not cost a new repository its config.
    denial = git_gate_denial(*objection);
    after = harmless_git_config(after, check);
    if (after == harmless_git_config(before, check) || git_config_objection(before, after, check)) return false;
  }
  if (step.old && after == before) return false;
  step.record.mode = step.old ? step.old->mode & 0777 : (step.record.mode & 0664) | 0600;
  step.vetted_text = std::move(after);
  return true;
}

bool pass_git_pointer(const Policy& policy, ChangeStep& step, std::string_view text, Verdict& denial) {
  constexpr std::string_view kPrefix = "gitdir: ";
  const std::string tree(parent_of(step.path));
  if (tree == policy.places.workspace || text.size() > PATH_MAX) return false;
  const std::string named(text.starts_with(kPrefix) ? trim(text.substr(kPrefix.size())) : "");
  const ResolvedPath target = resolve_path(disk(), join_path(tree, named));
  denial = {Decision::kAllow};
  if (const auto present = step.old ? read_git_file(disk(), tree) : std::nullopt) {
    if (resolve_path(disk(), *present).path == target.path) return false;
  }
  // Past any leading "..", the text must be the plain way there: a folder on a detour could be swapped for a link.
  const size_t onward = std::min(named.find_first_not_of("./"), named.size());
  const bool is_direct =
      target.links.empty() && named.find("..", onward) == std::string::npos && printable(named) == named;
  if (step.old || !is_direct || !is_inner_git_folder(target.path) ||
      policy.files.gate(join_path(target.path, "config")) != GateKind::kGitConfig) {
    denial = git_gate_denial("a .git file can only be made, and only name a submodule's or a worktree's git folder");
    return false;
  }
  step.record.mode = 0644;
  step.vetted_text = cat(kPrefix, named, '\n');
  return true;
}

/// False if there is something at the path, and it is not a small file.
bool load_old_text(ChangeStep& step) {
  if (!step.old) return true;
  Result<std::string> text = S_ISREG(step.old->mode) ? read_gated_file(step.path) : Errno{EINVAL};
  if (text) step.old_text = std::move(*text);
  return step.old_text.has_value();
}

}  // namespace

Result<std::string> read_gated_file(const std::string& path) {
  const UniqueFd file = open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) return Errno{};
  return read_all(file.get(), kMaxGitConfigBytes);
}

bool pass_git_gate(const Policy& policy, int disk, ChangeStep& step, Verdict& denial) {
  const GateKind gate = policy.files.gate(step.path);
  if (gate == GateKind::kNone || step.record.size > kMaxGitConfigBytes || !load_old_text(step)) return false;
  std::string text = read_archive_bytes(disk, step.record.offset, step.record.size);
  if (gate == GateKind::kGitConfig) return pass_git_config(policy, step, std::move(text), denial);
  if (gate == GateKind::kGitFile) return pass_git_pointer(policy, step, text, denial);

  if (text != "../..\n" || name_of(parent_of(parent_of(step.path))) != "worktrees" ||
      policy.files.gate(clean_path(step.path + "/../../../config")) != GateKind::kGitConfig ||
      step.old_text.value_or(text) != text) {
    return false;
  }
  denial = {Decision::kAllow};
  step.record.mode = 0644;
  step.vetted_text = std::move(text);
  return !step.old;
}

bool pass_git_gate_to_remove(const Policy& policy, ChangeStep& step) {
  const GateKind gate = policy.files.gate(step.path);
  const std::string_view folder = parent_of(step.path);
  if (gate == GateKind::kNone || !load_old_text(step)) return false;
  if (gate == GateKind::kGitFile ? is_within(policy.places.workspace, folder) : !is_inner_git_folder(folder))
    return false;
  return gate != GateKind::kGitConfig ||
         !git_config_objection(step.old_text.value_or(""), "", [](const std::string&) { return true; });
}

}  // namespace policyc
