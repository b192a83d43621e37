#include "compiler/sources/git_layout.h"

#include <climits>

#include "base/paths.h"
#include "base/placeholder.h"
#include "compiler/policy/git_config.h"

namespace policyc {
namespace {

/// The path after `prefix` in the file `name`, taken from `folder` if it is relative.
std::optional<std::string> read_git_pointer(const FileView& files, const std::string& folder, std::string_view name,
                                            std::string_view prefix = {}) {
  const Result<std::string> content = files.read(join_path(folder, name), size_t{2} * PATH_MAX);
  if (!content || !content->starts_with(prefix) || *content == placeholder_text(name)) return std::nullopt;
  std::string_view path = std::string_view(*content).substr(prefix.size());
  path = path.substr(0, path.find_last_not_of("\r\n") + 1);
  path = path.substr(0, path.find('\0'));
  if (path.empty()) return std::nullopt;
  return join_path(folder, path);
}

bool holds_repository(const FileView& files, const std::string& folder) {
  return files.type_of(join_path(folder, "HEAD")) && files.type_of(join_path(folder, "objects")) &&
         files.type_of(join_path(folder, "refs"));
}

/// The folder that vouches for `workspace`. The word that counts always lies inside the folder that it speaks for.
std::optional<std::string> confirming_git_folder(const FileView& files, const std::string& workspace,
                                                 const std::string& own) {
  if (const auto common = read_common_folder(files, own)) {
    std::string shared = resolve_path(files, *common).path;
    const auto back = read_git_pointer(files, own, "gitdir");
    if (parent_of(own) != join_path(shared, "worktrees") || !back) return std::nullopt;
    if (resolve_path(files, *back).path != join_path(workspace, ".git")) return std::nullopt;
    return shared;
  }
  std::string work_tree;
  for (const char* name : {"config", "config.worktree"}) {  // A sparse checkout moves the key to the second.
    const Result<std::string> text = files.read(join_path(own, name), kMaxGitConfigBytes);
    std::string value = text ? parse_git_config(*text).last("core", "worktree") : "";
    if (!value.empty()) work_tree = std::move(value);
  }
  if (work_tree.empty() || resolve_path(files, join_path(own, work_tree)).path != workspace) return std::nullopt;
  return own;
}

}  // namespace

std::optional<std::string> read_git_file(const FileView& files, const std::string& work_tree) {
  return read_git_pointer(files, work_tree, ".git", "gitdir: ");
}

std::optional<std::string> read_common_folder(const FileView& files, const std::string& git_folder) {
  return read_git_pointer(files, git_folder, "commondir");
}

std::optional<std::string> shared_git_folder(const std::string& workspace, const FileView& files) {
  const auto named = read_git_file(files, workspace);
  if (!named) return std::nullopt;
  auto shared = confirming_git_folder(files, workspace, resolve_path(files, *named).path);
  if (!shared || is_within(*shared, workspace) || !holds_repository(files, *shared)) return std::nullopt;
  // An archive can dress up the folder that it is unpacked in as a repository, but cannot rename it.
  if (is_within(workspace, *shared) && !shared->ends_with(".git")) return std::nullopt;
  return shared;
}

}  // namespace policyc
