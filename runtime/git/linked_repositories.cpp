#include "runtime/git/linked_repositories.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "compiler/sources/git_index.h"
#include "compiler/sources/git_layout.h"
#include "runtime/git/git_gate.h"

namespace policyc {
namespace {

class LinkedRepositoryCheck {
 public:
  LinkedRepositoryCheck(const Policy& policy, int64_t started) : policy_(policy), started_(started) {}

  std::vector<std::string> run() {
    for (const PathRule& rule : policy_.files.rules()) {
      if (rule.gate != GateKind::kGitFile) continue;
      for (const std::string& work_tree : work_trees_of(rule.pattern)) {
        if (has_changed_links(git_folder_of(work_tree))) visit(work_tree);
      }
    }
    return std::move(notices_);
  }

 private:
  /// The pattern is that of a `.git`: a literal one, or one in each of an agent's worktrees.
  static std::vector<std::string> work_trees_of(const PathPattern& pattern) {
    if (pattern.is_literal()) return {std::string(parent_of(pattern.base()))};
    return paths_in(pattern.base());
  }

  static std::vector<std::string> paths_in(const std::string& folder) {
    std::vector<std::string> paths;
    if (const Result<std::vector<FolderEntry>> entries = disk().list(folder)) {
      for (const FolderEntry& entry : *entries) paths.push_back(join_path(folder, entry.name));
    }
    return paths;
  }

  /// Follows links, and opens up each folder on the way that a command has closed: a later one could open it again.
  std::string reach(const std::string& path) const {
    std::string reached = "/";
    for (const std::string_view name : split(path, '/')) {
      const ResolvedPath next = resolve_path(disk(), join_path(reached, name));
      reached = next.links.empty() ? next.path : reach_plain(next.path);
      open_up(reached);
    }
    return reached;
  }

  std::string reach_plain(const std::string& path) const {
    if (path != "/") reach_plain(std::string(parent_of(path)));
    open_up(path);
    return path;
  }

  void open_up(const std::string& path) const {
    struct stat status {};
    if (lstat(path.c_str(), &status) < 0 || S_ISLNK(status.st_mode)) return;
    const mode_t wanted = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
    if ((status.st_mode & wanted) != wanted && policy_.files.write_folder(path).allowed()) {
      chmod(path.c_str(), status.st_mode | wanted);
    }
  }

  std::string git_folder_of(const std::string& work_tree) const {
    std::string own = join_path(work_tree, ".git");
    if (!disk().type_of(own)) return own;
    const std::string entry = reach(own);
    const std::optional<std::string> named = read_git_file(disk(), work_tree);
    return named ? reach(*named) : entry;
  }

  /// The config counts, because it says how the index is read.
  bool has_changed_links(const std::string& git_folder) const {
    return std::ranges::any_of(paths_in(git_folder), [&](const std::string& path) {
      const std::string_view name = name_of(path);
      if (name != "index" && name != "config" && !name.starts_with("sharedindex.")) return false;
      struct stat status {};
      return lstat(path.c_str(), &status) == 0 &&
             (S_ISLNK(status.st_mode) || status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec >= started_);
    });
  }

  void visit(const std::string& work_tree) {
    if (!visited_.insert(work_tree).second) return;
    const std::string own = git_folder_of(work_tree);
    reach(join_path(own, "commondir"));
    const std::string common = reach(read_common_folder(disk(), own).value_or(own));
    for (const std::string& folder : std::set{own, common}) {
      for (const char* name : {"config", "config.worktree"}) filter_config(join_path(folder, name));
      disarm_hooks(join_path(folder, "hooks"));
    }
    for (const std::string& path : paths_in(own)) {
      if (name_of(path).find("index") != std::string_view::npos) reach(path);
    }
    const Result<std::string> config = read_file(join_path(common, "config"), kMaxGitConfigBytes);
    const bool is_sha256 = config && parse_git_config(*config).last("extensions", "objectformat") == "sha256";
    for (const std::string& link : read_gitlinks(disk(), own, is_sha256 ? GitHash::kSha256 : GitHash::kSha1)) {
      visit(reach(join_path(work_tree, link)));
    }
  }

  /// Only what a command could have written is in doubt.
  bool is_in_doubt(const std::string& path) const {
    return disk().type_of(path) && policy_.files.write(path).allowed();
  }

  void filter_config(const std::string& path) {
    if (!is_in_doubt(path)) return;
    open_up(path);
    const UniqueFd file = open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    struct stat status {};
    const bool is_plain = file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode);
    const Result<std::string> text = is_plain ? read_all(file.get(), kMaxGitConfigBytes) : Errno{EINVAL};
    const WorkTreeCheck check = work_tree_check(policy_, path);
    const std::optional<std::string> objection =
        text ? git_config_objection("", *text, check) : "it is not a plain file";
    if (objection) set_aside(path, *objection);
    // Even a harmless one is replaced, since a command may have kept a hard link to it.
    if (!objection && status.st_nlink == 1) return;
    const UniqueFd folder = open_without_links(AT_FDCWD, std::string(parent_of(path)), O_PATH);
    const std::string kept = !text ? "" : objection ? harmless_git_config(*text, check) : *text;
    if (!install_fresh_file(folder.get(), std::string(name_of(path)), kept, 0644, kGitConfigStaging))
      fail_to(cat("replace ", path));
  }

  void disarm_hooks(const std::string& folder) {
    if (!is_in_doubt(folder)) return;
    if (disk().read_link(folder)) return set_aside(folder, "it is a link");
    open_up(folder);
    for (const std::string& hook : paths_in(folder)) {
      if (!hook.ends_with(".sample") && !hook.ends_with(kRefusedSuffix) && is_in_doubt(hook))
        set_aside(hook, "it is a hook");
    }
  }

  void set_aside(const std::string& path, const std::string& reason) {
    const UniqueFd folder = open_without_links(AT_FDCWD, std::string(parent_of(path)), O_PATH);
    const std::string name(name_of(path));
    std::string aside = cat(name, kRefusedSuffix);
    for (int n = 2; renameat2(folder.get(), name.c_str(), folder.get(), aside.c_str(), RENAME_NOREPLACE) < 0; ++n) {
      if (errno != EEXIST && errno != ENAMETOOLONG) fail_to(cat("set aside ", path));
      aside = cat(name.substr(0, 64), '.', n, kRefusedSuffix);
    }
    notices_.push_back(cat("the index now links to a repository that a command made, so ", printable(path),
                           " was set aside as ", printable(aside), ": ", reason));
  }

  static constexpr std::string_view kRefusedSuffix = ".refused";

  const Policy& policy_;
  int64_t started_;
  std::set<std::string> visited_;
  std::vector<std::string> notices_;
};

}  // namespace

std::vector<std::string> disarm_linked_repositories(const Policy& policy, int64_t started) {
  return LinkedRepositoryCheck(policy, started).run();
}

}  // namespace policyc
