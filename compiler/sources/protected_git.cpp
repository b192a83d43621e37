#include "compiler/sources/protected_git.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/git_index.h"
#include "compiler/sources/git_layout.h"

namespace policyc {
namespace {

constexpr size_t kMaxIncludedConfigs = 500;

/// A git folder, and those that it holds for submodules and linked worktrees.
constexpr std::string_view kGitFolderGlobs[] = {"", "modules/**/", "worktrees/*/", "worktrees/*/modules/**/"};

bool is_git_include(const GitConfigEntry& entry) {
  return entry.is("include", "path") || (entry.section == "includeif" && entry.key == "path");
}

/// Whether `inner` is among the folders that kGitFolderGlobs matches in `outer`.
bool is_held_git_folder(std::string_view inner, std::string_view outer) {
  if (!is_within(inner, outer)) return false;
  const std::vector<std::string_view> names = split(relative_to(inner, outer), '/');
  if (names.size() < 2 || std::ranges::count(names, ".git") > 0) return false;
  return names[0] == "modules" || (names[0] == "worktrees" && (names.size() == 2 || names[2] == "modules"));
}

}  // namespace

ProtectedGit::ProtectedGit(ProtectedSet& set, const ProtectedList& list, std::string home)
    : set_(set), list_(list), redirect_(list.git_redirects.front().rule), home_(std::move(home)) {
  std::set<std::string> seen;
  for (const auto& [path, rule] : list_.git_user_config) protect_config(path, rule, user_hooks_paths_, seen);
  for (const std::string& path : user_hooks_paths_) {
    if (path.starts_with('/') || path.starts_with("~/")) set_.protect(expand(path, "/"), list_.git_hooks.rule, 1);
  }
}

std::string ProtectedGit::expand(const std::string& value, std::string_view folder) const {
  return value == "~" || value.starts_with("~/") ? home_ + value.substr(1) : join_path(folder, value);
}

GitConfig ProtectedGit::protect_config(const std::string& path, const SharedRule& rule,
                                       std::vector<std::string>& hooks_paths, std::set<std::string>& seen) {
  const std::string real = set_.pin(path, rule);
  set_.add(PathEffect::kProtect, PathPattern(real), rule);
  const Result<std::string> text = set_.files().read(real, kMaxGitConfigBytes);
  if (text.error() == EFBIG) {
    throw Error(cat(printable(path), " is larger than ", kMaxGitConfigBytes >> 20,
                    " MiB, so the hooks and config that it names cannot be protected"));
  }
  if (!text) return {};
  // An include is relative to where the file was named, not to where a link to it leads.
  const std::string folder = resolve_path(set_.files(), parent_of(path)).path;
  if (!seen.insert(cat(folder, '\0', real)).second) return {};
  if (seen.size() > kMaxIncludedConfigs) {
    throw Error(cat("git's config includes more than ", kMaxIncludedConfigs, " files, such as ", printable(path)));
  }
  GitConfig config = parse_git_config(*text);
  for (const GitConfigEntry& entry : config.entries) {
    if (!entry.value || entry.value->empty()) continue;
    if (entry.is("core", "hookspath")) hooks_paths.push_back(*entry.value);
    if (is_git_include(entry)) protect_config(expand(*entry.value, folder), rule, hooks_paths, seen);
  }
  return config;
}

void ProtectedGit::add_git_folder_rules(const std::string& folder, const std::string& glob) {
  set_.add_git_folder(PathPattern(folder, glob),
                      Rule{{}, "git would write through a link in its folder", redirect_->origin}, vetted_);
  for (const std::string_view inner : kGitFolderGlobs) {
    const auto at = [&](std::string_view name, std::string_view beneath = {}) {
      return PathPattern(folder, cat(glob, inner, name, beneath));
    };
    const auto& [hooks, hooks_rule] = list_.git_hooks;
    set_.add(PathEffect::kFolderOnly, at(hooks), hooks_rule);
    set_.add(PathEffect::kProtect, at(hooks, "/*"), hooks_rule, {at(hooks, "/*.sample")});
    if (inner.ends_with("**/")) {  // A submodule's name is a path, and must not lead to where these rules end.
      set_.add(PathEffect::kProtect, at(hooks, "/*/*"), hooks_rule);
      set_.add(PathEffect::kProtect, at(".git"), redirect_);
    }
    for (const auto& [name, rule] : list_.git_config_files)
      set_.add_gated(PathEffect::kProtect, at(name), rule, GateKind::kGitConfig);
    set_.add(PathEffect::kProtect, at(kGitConfigStaging), list_.git_config_files.front().rule);
    for (const auto& [name, rule] : list_.git_redirects)
      set_.add_gated(PathEffect::kProtect, at(name), rule, GateKind::kGitCommonDir);
  }
}

void ProtectedGit::protect_git_folder(const std::string& folder) {
  if (!git_folders_.insert(folder).second) return;
  bool is_held = false;
  for (std::string_view outer = folder; !is_held && outer != "/";) {
    outer = parent_of(outer);
    is_held = ruled_folders_.contains(outer) && is_held_git_folder(folder, outer);
  }
  if (!is_held) {
    add_git_folder_rules(folder, "");
    ruled_folders_.insert(folder);
  }
  const ListedFiles& files = set_.files();
  if (!files.is(folder, FileType::kFolder)) return;
  files.entries(folder);
  for (const auto& [name, rule] : list_.git_redirects) {
    if (files.is(join_path(folder, name), FileType::kLink)) set_.protect_in(folder, name, rule);
  }
  const std::string hooks = join_path(folder, list_.git_hooks.path);
  if (files.is(hooks, FileType::kLink)) return set_.protect(hooks, list_.git_hooks.rule, 2);
  if (!files.is(hooks, FileType::kFolder)) return;
  for (const FolderEntry& hook : files.entries(hooks)) {
    if (hook.type == FileType::kFile || hook.name.ends_with(".sample")) continue;
    set_.protect_in(hooks, hook.name, list_.git_hooks.rule, 1);
  }
}

std::vector<std::string> ProtectedGit::protect_repository(const std::string& own, const std::string& work_tree) {
  const auto named = read_common_folder(set_.files(), own);
  const std::string common = named ? set_.pin(*named, redirect_) : own;
  protect_git_folder(common);
  protect_git_folder(own);

  std::vector<std::string> hooks_paths = user_hooks_paths_;
  std::set<std::string> seen;
  bool names_hash = false;
  std::set<std::string> trees = {work_tree};
  for (const std::string& folder : std::set{common, own}) {
    for (const auto& [name, rule] : list_.git_config_files) {
      const std::string path = join_path(folder, name);
      if (!set_.files().type_of(path)) continue;
      if (set_.files().is(path, FileType::kFile))
        set_.add_gated(PathEffect::kProtect, PathPattern(path), rule, GateKind::kGitConfig);
      const GitConfig config = protect_config(path, rule, hooks_paths, seen);
      names_hash = names_hash || !config.last("extensions", "objectformat").empty();
      if (const std::string moved = config.last("core", "worktree"); !moved.empty())
        trees.insert(clean_path(join_path(own, moved)));
    }
  }
  for (const std::string& value : hooks_paths) {
    const std::string path = expand(value, work_tree);
    // Each of husky's generated hooks runs the script of the same name in the folder above.
    set_.protect(clean_path(path).ends_with("/.husky/_") ? path + "/.." : path, list_.git_hooks.rule, 2);
  }

  std::vector<std::string> linked;
  for (const std::string& gitlink : read_gitlinks_of_any_hash(set_.files(), own, names_hash)) {
    for (const std::string& tree : trees) {
      const std::string path = join_path(tree, gitlink);
      if (set_.touches_writable(clean_path(path))) linked.push_back(set_.pin(path, redirect_));
    }
  }
  return linked;
}

/// Whether a writable root is a git folder, whose HEAD git must write. A pointer to it is not enough, since that can be
/// planted; the root's name and its HEAD cannot.
bool ProtectedGit::is_evident_git_folder(const std::string& folder) const {
  return git_folders_.contains(folder) && cat(folder, '/').find(".git/") != std::string::npos &&
         set_.files().is(join_path(folder, "HEAD"), FileType::kFile);
}

std::vector<std::string> ProtectedGit::protect_work_tree(const std::string& work_tree, bool vetted) {
  vetted_ = vetted;
  const ListedFiles& files = set_.files();
  // With HEAD, a folder that has no valid `.git` passes for a bare repository, and its `config` is obeyed.
  if (!is_evident_git_folder(work_tree)) set_.protect_in(work_tree, "HEAD", redirect_);
  const std::string head = join_path(work_tree, "HEAD");
  if (files.type_of(head) && !files.is(head, FileType::kFolder)) protect_repository(work_tree, work_tree);

  std::string own = join_path(work_tree, ".git");
  if (files.is(own, FileType::kLink)) own = set_.pin(own, redirect_);
  if (!files.type_of(own) || files.is(own, FileType::kFolder)) {
    set_.add_gated(PathEffect::kFolderOnly, PathPattern(own), redirect_, GateKind::kGitFile);
    return protect_repository(own, work_tree);
  }
  set_.add_gated(PathEffect::kProtect, PathPattern(own), redirect_, GateKind::kGitFile);
  const auto named = read_git_file(files, work_tree);
  return named ? protect_repository(set_.pin(*named, redirect_), work_tree) : std::vector<std::string>();
}

void ProtectedGit::protect_work_trees(const std::string& folder, const std::string& glob) {
  vetted_ = true;
  set_.add(PathEffect::kProtect, PathPattern(folder, glob + "/HEAD"), redirect_);
  set_.add_gated(PathEffect::kFolderOnly, PathPattern(folder, glob + "/.git"), redirect_, GateKind::kGitFile);
  add_git_folder_rules(folder, glob + "/.git/");
}

}  // namespace policyc
