#include "runtime/git/linked_repositories.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <deque>
#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "compiler/sources/git_index.h"
#include "compiler/sources/git_layout.h"
#include "runtime/git/gate_rules.h"
#include "runtime/git/git_gate.h"
#include "runtime/git/set_aside.h"
#include "state/change_stamp.h"

namespace policyc {
namespace {

std::vector<std::string> paths_in(const std::string& folder) {
  std::vector<std::string> paths;
  if (const Result<std::vector<FolderEntry>> entries = disk().list(folder)) {
    for (const FolderEntry& entry : *entries) paths.push_back(join_path(folder, entry.name));
  }
  return paths;
}

bool says_absent(int error) { return error == ENOENT || error == ENOTDIR; }

bool is_of_type(const std::string& path, FileType wanted) {
  const Result<FileType> type = disk().type_of(path);
  return type && *type == wanted;
}

/// Wherever git and policyc might read a layout differently, the doubtful part is set aside rather than understood.
class LinkedRepositoryCheck {
 public:
  LinkedRepositoryCheck(const Policy& policy, int64_t started) : policy_(policy), started_(started) {}

  std::vector<std::string> run() {
    for (const PathRule& rule : policy_.files.rules()) {
      if (rule.gate != GateKind::kGitFile) continue;
      const std::string& base = rule.pattern.base();  // A `.git`, or the folder of an agent's worktrees.
      for (const std::string& tree : rule.pattern.is_literal() ? std::vector{cat(parent_of(base))} : paths_in(base)) {
        const std::string own = git_folder_of(tree);
        if (is_vetted(own) && may_have_new_links(tree, own)) queue_.push_back(tree);
      }
    }
    for (std::set<std::string> visited; !queue_.empty(); queue_.pop_front()) {
      const std::string tree = queue_.front();
      try {
        if (visited.insert(tree).second) visit(tree);
      } catch (const Error& error) {
        notices_.push_back(cat("do not run git here until you have looked at ", printable(tree), ": ", error.what()));
      }
    }
    return std::move(notices_);
  }

 private:
  static std::string git_folder_of(const std::string& tree) {
    return resolve_path(disk(), read_git_file(disk(), tree).value_or(join_path(tree, ".git"))).path;
  }

  bool is_vetted(const std::string& path) const {
    return std::ranges::any_of(policy_.files.rules(Bearing::kAbove, path),
                               [&](const PathRule& rule) { return rule.vetted && rule.pattern.covers(path); });
  }

  /// Whether a command may have written it. A nested repository may have been a command's before it became protected.
  bool is_in_doubt(const std::string& path) const {
    return policy_.files.write(path).allowed() || (policy_.files.gate(path) != GateKind::kNone && !is_vetted(path));
  }

  /// True when in doubt. On tmpfs, for one, a write through a mapping sets no time.
  bool has_changed(const std::string& path) const {
    const Result<FileType> type = disk().type_of(path);
    if (!type) return !says_absent(type.error());
    if (*type != FileType::kFile) return *type != FileType::kFolder;
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    const ChangeStamp stamp = file ? stamp_before_reading(file.get()) : ChangeStamp{};
    return !stamp || stamp.changed >= started_;
  }

  /// The config says how the index is read, and the pointers say which one.
  bool may_have_new_links(const std::string& tree, const std::string& own) const {
    if (has_changed(join_path(tree, ".git"))) return true;
    const Result<std::vector<FolderEntry>> entries = disk().list(own);
    if (!entries) return !says_absent(entries.error());
    return std::ranges::any_of(*entries, [&](const FolderEntry& entry) {
      const std::string& name = entry.name;
      return (name == "index" || name == "commondir" || name.starts_with("config") ||
              name.starts_with("sharedindex.")) &&
             has_changed(join_path(own, name));
    });
  }

  /// Gives the owner back what a command has taken away on the way to `path`, since a later one could do so too.
  void open_up(const std::string& path) const {
    if (path == "/") return;
    struct stat status {};
    if (lstat(path.c_str(), &status) < 0 && errno != EACCES) return;
    open_up(std::string(parent_of(path)));
    if (lstat(path.c_str(), &status) < 0 || S_ISLNK(status.st_mode)) return;
    const mode_t wanted = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
    if ((status.st_mode & wanted) != wanted && policy_.files.write_folder(path).allowed()) {
      chmod(path.c_str(), status.st_mode | wanted);
    }
  }

  /// Where `path` leads, once nothing on the way is closed.
  ResolvedPath reach(const std::string& path) const {
    std::string last;
    for (;;) {
      ResolvedPath resolved = resolve_path(disk(), path);
      open_up(resolved.path);
      if (std::exchange(last, resolved.path) == resolved.path) return resolved;
    }
  }

  /// Follows a `.git` or `commondir` file. One that a command may have written must lead straight to its folder.
  std::optional<std::string> follow_pointer(const std::string& file, const std::optional<std::string>& named) {
    if (!is_in_doubt(file)) return named ? std::optional(reach(*named).path) : std::nullopt;
    if (!disk().type_of(file) || is_of_type(file, FileType::kFolder)) return std::nullopt;
    const Result<std::string> text = is_of_type(file, FileType::kFile) ? read_file(file, PATH_MAX) : Errno{EINVAL};
    if (text && !text->empty() && *text == placeholder_text(name_of(file))) return std::nullopt;  // Another run's.
    if (!text || !named || !reach(*named).links.empty() || !is_of_type(*named, FileType::kFolder) ||
        is_within(clean_path(*named), "/proc") || is_within(clean_path(*named), "/dev")) {
      set_aside(file, "it does not lead straight to a git folder");
      return std::nullopt;
    }
    renew(file, *text);
    return clean_path(*named);
  }

  void visit(const std::string& tree) {
    const std::string entry = join_path(tree, ".git");
    open_up(entry);
    const std::string own = follow_pointer(entry, read_git_file(disk(), tree)).value_or(reach(entry).path);
    if (!is_of_type(own, FileType::kFolder)) return;
    open_up(join_path(own, "commondir"));
    const std::string common =
        follow_pointer(join_path(own, "commondir"), read_common_folder(disk(), own)).value_or(own);

    std::vector<std::string> trees = {tree};
    bool names_hash = false;
    for (const std::string& folder : std::set{own, common}) {
      if (is_in_doubt(join_path(folder, "config"))) disarm(folder);
      for (const char* name : {"config", "config.worktree"}) {
        if (folder == own) confine_work_tree(join_path(own, name), tree);
        const Result<std::string> text = read_file(join_path(folder, name), kMaxGitConfigBytes);
        const GitConfig config = parse_git_config(text ? *text : "");
        names_hash = names_hash || !config.last("extensions", "objectformat").empty();
        if (const std::string moved = config.last("core", "worktree"); !moved.empty())
          trees.push_back(join_path(own, moved));
      }
    }
    for (const std::string& link : links_of(own, names_hash)) {
      for (const std::string& base : trees) queue_.push_back(reach(join_path(base, link)).path);
    }
  }

  /// A submodule's own folder is protected from the next run on. Any other that its config names could be swapped for
  /// a link, and git would check files out through it.
  void confine_work_tree(const std::string& path, const std::string& tree) {
    const std::string folder(parent_of(path));
    if (!is_kept_git_folder(folder) || (policy_.files.gate(path) != GateKind::kGitConfig && !is_in_doubt(path))) return;
    const Result<std::string> text = read_file(path, kMaxGitConfigBytes);
    if (!text) return;
    const WorkTreeCheck is_own = [&](const std::string& value) {
      return !takes_detour(value) && clean_path(join_path(folder, value)) == tree;
    };
    if (const std::string value = parse_git_config(*text).last("core", "worktree"); value.empty() || is_own(value))
      return;
    set_aside(path, "its core.worktree is not the submodule's own folder");
    // A command must not get rid of the person's own keys this way. The last value counts.
    const bool has_other_keys = git_config_objection("", *text, [](const std::string&) { return true; }).has_value();
    renew(path, has_other_keys ? cat(*text, "\n\n[core]\n\tworktree = ", in_quotes(tree), '\n')
                               : harmless_git_config(*text, is_own));
  }

  std::vector<std::string> links_of(const std::string& own, bool names_hash) {
    for (const std::string& path : paths_in(own)) {
      if (name_of(path).find("index") != std::string_view::npos) open_up(path);
    }
    try {
      return read_gitlinks_of_any_hash(disk(), own, names_hash);
    } catch (const Error& error) {
      set_aside(join_path(own, "index"), error.what());
      return {};
    }
  }

  void disarm(const std::string& folder) {
    for (const char* name : {"config", "config.worktree"}) filter_config(join_path(folder, name));
    set_aside_links(folder);
    for (const std::string& hook : paths_in(join_path(folder, "hooks"))) {
      if (!hook.ends_with(".sample") && !hook.ends_with(kRefusedSuffix)) set_aside(hook, "it is a hook");
    }
    if (!paths_in(join_path(folder, "modules")).empty() && !is_placeholder_folder(disk(), join_path(folder, "modules")))
      set_aside(join_path(folder, "modules"), "it holds more config");
  }

  /// Git writes through a link in its folder, to wherever it leads.
  void set_aside_links(const std::string& folder) {
    open_up(folder);
    for (const std::string& path : paths_in(folder)) {
      if (is_of_type(path, FileType::kLink)) set_aside(path, "it is a link");
      if (is_of_type(path, FileType::kFolder)) set_aside_links(path);
    }
  }

  void filter_config(const std::string& path) {
    if (!disk().type_of(path)) return;
    open_up(path);
    const Result<std::string> text =
        is_of_type(path, FileType::kFile) ? read_file(path, kMaxGitConfigBytes) : Errno{EINVAL};
    const WorkTreeCheck check = work_tree_check(policy_, path);
    const std::optional<std::string> objection =
        text ? git_config_objection("", *text, check) : "it is not a plain file";
    if (!objection) return renew(path, *text);
    set_aside(path, *objection);
    renew(path, text ? harmless_git_config(*text, check) : "");
  }

  /// Makes `path` a file with no other name, since a command may have kept a hard link to it.
  static void renew(const std::string& path, std::string_view content) {
    struct stat status {};
    if (lstat(path.c_str(), &status) == 0 && status.st_nlink == 1) return;
    write_file_atomically(path, content);
  }

  void set_aside(const std::string& path, const std::string& reason) {
    const UniqueFd folder = open_without_links(AT_FDCWD, std::string(parent_of(path)), O_PATH);
    const Result<std::string> aside = set_aside_entry(folder.get(), std::string(name_of(path)));
    if (!aside) fail_to(cat("set aside ", path), aside.error());
    notices_.push_back(cat("git's index now links to another repository, so ", printable(path), " was set aside as ",
                           printable(*aside), ": ", reason));
  }

  const Policy& policy_;
  int64_t started_;
  std::deque<std::string> queue_;
  std::vector<std::string> notices_;
};

}  // namespace

std::vector<std::string> disarm_linked_repositories(const Policy& policy, int64_t started) {
  return LinkedRepositoryCheck(policy, started).run();
}

}  // namespace policyc
