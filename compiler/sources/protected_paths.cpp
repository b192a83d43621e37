#include "compiler/sources/protected_paths.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "base/tree_search.h"
#include "compiler/sources/git_layout.h"
#include "compiler/sources/named_programs.h"
#include "compiler/sources/passing_faults.h"
#include "compiler/sources/protected_git.h"
#include "compiler/sources/protected_list.h"
#include "compiler/sources/protected_set.h"

namespace policyc {
namespace {

constexpr int kNestedSettingsDepth = 3;
/// How many levels of a protected folder are searched for links. Three reach `.claude/skills/NAME/run.sh`.
constexpr int kProjectLinkDepth = 3;
constexpr int kUserLinkDepth = 2;

class ProtectedPathFinder {
 public:
  ProtectedPathFinder(const Places& places, std::vector<std::string> writable, const FileView& files)
      : places_(places),
        disk_(files),
        list_(read_protected_list(places)),
        set_(files, std::move(writable), list_.bulky),
        git_(set_, list_, places.home),
        programs_(list_.programs, places, set_.files()) {}

  void protect_own_files(const std::vector<std::string>& policy_files) {
    for (const std::string* path : {&places_.executable, &places_.config, &places_.state}) {
      if (path->empty()) continue;
      std::vector<PathPattern> exceptions;
      if (is_within(places_.private_folder, *path)) exceptions.emplace_back(places_.private_folder);
      set_.add(PathEffect::kProtect, PathPattern(*path), list_.own_files, std::move(exceptions));
    }
    for (const auto& [path, rule] : list_.state) set_.protect(path, rule);
    for (const std::string& path : policy_files) set_.protect(join_path(places_.workspace, path), list_.own_files);
    // The proxy, like other programs outside, believes whichever server this file vouches for.
    const std::string anchors = variable(places_.environment, "SSL_CERT_FILE");
    if (anchors.starts_with('/') && files().type_of(anchors)) set_.protect(anchors, list_.own_files);
  }

  void protect_user_files() {
    files().entries(places_.home);
    for (const auto& [path, rule] : list_.user) {
      const bool is_plain = is_within(path, places_.home) && path == clean_path(path);
      if (is_plain) {
        set_.protect_in(places_.home, relative_to(path, places_.home), rule, kUserLinkDepth);
      } else {
        set_.protect(path, rule, kUserLinkDepth);
      }
    }
    for (const auto& [path, rule] : list_.user_settings) protect_programs(path, places_.workspace, rule);
  }

  void protect_root(const std::string& root) {
    if (files().type_of(root) && !files().is(root, FileType::kFolder)) return;
    protect_worktrees(root);
    visit(root, Scope::kPresentOrAbsent);
    if (root != places_.private_folder) protect_nested(root);
  }

  void protect_ancestors() {
    for (std::string folder = places_.workspace; folder != "/";) {
      folder.resize(parent_of(folder).size());
      const bool writable = set_.touches_writable(join_path(folder, ".git"));
      visit(folder, writable ? Scope::kPresentOrAbsent : Scope::kPresentOrWritable);
    }
  }

  PathRules take_rules() {
    PathRules rules = set_.take_rules();
    // Agents also keep worktrees in their homes, as in ~/.codex/worktrees/. The workspace has rules of its own.
    for (std::string_view above = parent_of(places_.workspace); above != "/"; above = parent_of(above)) {
      if (name_of(above) != name_of(list_.worktrees)) continue;
      for (PathRule& rule : rules) {
        if (rule.pattern.is_literal() && rule.pattern.base() == parent_of(above)) {
          rule.exceptions.emplace_back(places_.workspace);
        }
      }
    }
    return rules;
  }

 private:
  /// Which of a folder's names get a rule. Each includes those before it.
  enum class Scope : uint8_t { kNone, kPresent, kPresentOrWritable, kPresentOrAbsent };

  const ListedFiles& files() const { return set_.files(); }

  /// Protects a folder, then the repositories that it links to and the worktrees that it holds, and theirs in turn.
  void visit(const std::string& first, Scope first_scope) {
    for (std::deque<std::pair<std::string, Scope>> queue = {{first, first_scope}}; !queue.empty(); queue.pop_front()) {
      const auto& [folder, scope] = queue.front();
      if (Scope& done = visited_[folder]; scope > done) {
        done = scope;
      } else {
        continue;
      }
      const std::vector<FolderEntry>& entries = files().entries(folder);
      if (scope == Scope::kPresent &&
          std::ranges::none_of(entries, [&](const auto& e) { return may_be_protected(e); })) {
        continue;
      }
      if (const std::string held = join_path(folder, list_.worktrees); files().is(held, FileType::kFolder)) {
        protect_worktrees(folder);
        for (const FolderEntry& entry : files().entries(held)) {
          if (entry.type == FileType::kFolder && set_.touches_writable(join_path(held, entry.name))) {
            queue.emplace_back(resolve_path(files(), join_path(held, entry.name)).path, Scope::kPresent);
          }
        }
      }
      protect_settings(folder, scope);
      if (scope != Scope::kPresentOrAbsent && !is_present(folder, ".git", scope)) continue;
      if (scope != Scope::kPresent && set_.touches_writable(folder) &&
          may_be_closed_by_a_command(files().type_of(join_path(folder, ".git/config")).error())) {
        throw Error(cat(printable(folder),
                        "/.git is closed, so the hooks that it names cannot be protected; open it with chmod u+rwx"));
      }
      const bool is_vetted = scope != Scope::kPresent && !unvetted_.contains(folder);
      for (std::string& linked : git_.protect_work_tree(folder, is_vetted)) {
        if (!is_vetted) unvetted_.insert(linked);
        queue.emplace_back(std::move(linked), Scope::kPresentOrAbsent);
      }
    }
  }

  /// Nested settings that a command made, as `git clone URL sub` does, stay its own to change and remove.
  bool is_present(const std::string& folder, const std::string& name, Scope scope) const {
    const std::string path = join_path(folder, name);
    return files().type_of(path) && (scope != Scope::kPresent || !disk_.was_made_by_command(path));
  }

  bool may_be_protected(const FolderEntry& entry) const {
    return entry.name == ".git" ||
           std::ranges::any_of(list_.project, [&](const auto& name) { return is_within(name.path, entry.name); });
  }

  void protect_settings(const std::string& folder, Scope scope) {
    bool any_present = false;
    for (const auto& [name, rule] : list_.project) {
      const std::string path = join_path(folder, name);
      const bool present = is_present(folder, name, scope);
      any_present = any_present || present;
      if (present || scope == Scope::kPresentOrAbsent ||
          (scope == Scope::kPresentOrWritable && set_.touches_writable(path))) {
        set_.protect_in(folder, name, rule, folder == places_.home ? kUserLinkDepth : kProjectLinkDepth);
      }
    }
    if (!any_present) return;
    for (const auto& [name, rule] : list_.project_settings) {
      protect_programs(join_path(folder, name), folder, rule);
      // An agent that starts in the workspace reads some of its ancestors' settings, and runs their commands there.
      if (folder != places_.workspace && folder != places_.home && is_within(places_.workspace, folder)) {
        protect_programs(join_path(folder, name), places_.workspace, rule);
      }
    }
  }

  /// Opens the worktrees in `folder`'s settings for writing, all but their own settings.
  void protect_worktrees(const std::string& folder) {
    const std::string holder = join_path(folder, parent_of(list_.worktrees));
    if (files().is(holder, FileType::kLink) || !set_.touches_writable(holder)) return;
    const std::string glob = list_.worktrees + "/*";
    for (const auto& [name, rule] : list_.project) {
      if (is_within(list_.worktrees, name)) {
        set_.add(PathEffect::kProtect, PathPattern(holder), rule, {PathPattern(folder, glob)});
      }
      set_.add(PathEffect::kProtect, PathPattern(folder, join_path(glob, name)), rule);
    }
    git_.protect_work_trees(folder, glob);
  }

  /// The last name of `settings` may hold wildcards.
  void protect_programs(const std::string& settings, const std::string& project, const SharedRule& rule) {
    const auto protect_named_in = [&](const std::string& path) {
      for (const std::string& program : programs_.find(path, project)) {
        const std::string target = set_.pin(program, rule);
        if (set_.touches_writable(target)) set_.add(PathEffect::kProtect, PathPattern(target), rule);
      }
    };
    if (!name_of(settings).starts_with('*')) return protect_named_in(settings);
    const std::string folder(parent_of(settings));
    if (!files().type_of(folder)) return;
    for (const FolderEntry& entry : files().entries(folder)) {
      if (name_matches(name_of(settings), entry.name)) protect_named_in(join_path(folder, entry.name));
    }
  }

  /// Mounts cannot stop a command from closing the folder above a protected path. That is undone when its run ends, and
  /// until then would hide the path from this search.
  bool may_be_closed_by_a_command(int error) const {
    const auto is_placeholder = [&](const ProtectedName& name) {
      return is_placeholder_folder(files(), join_path(places_.workspace, name.path));
    };
    return error == EACCES && std::ranges::any_of(list_.project, is_placeholder);
  }

  Rule closed_folder_rule() const {
    Rule rule = *list_.own_files;
    rule.text = "a closed folder, which may hold an agent's settings";
    return rule;
  }

  /// Finds the names that may be protected. It follows no link, so the tree itself bounds it.
  TreeQuery nested_query(const std::string& root) const {
    return {cat("nested settings", '\0', places_.private_folder),
            [this, &root](const std::string& folder, const std::vector<FolderEntry>& entries) {
              const auto depth = folder == root ? 0 : 1 + std::ranges::count(relative_to(folder, root), '/');
              std::vector<TreePick> picks;
              for (const FolderEntry& entry : entries) {
                if (may_be_protected(entry)) {
                  if (depth > 0) picks.push_back({.entry = entry, .is_found = true});
                } else if (entry.type == FileType::kFolder && depth < kNestedSettingsDepth &&
                           !is_listed(list_.generated, entry.name) &&
                           join_path(folder, entry.name) != places_.private_folder) {
                  picks.push_back({.entry = entry, .is_entered = true});
                }
              }
              return picks;
            }};
  }

  /// For a folder that could not be listed. One whose server is away, for example, may be back during the run.
  bool may_hide_settings(const TreeFind& folder, const std::string& root) const {
    if (folder.error == EACCES) return folder.path != root && may_be_closed_by_a_command(folder.error);
    return folder.error != ENOENT && folder.error != ENOTDIR;
  }

  void protect_nested(const std::string& root) {
    std::vector<TreeFind> folders = disk_.search(root, nested_query(root));
    for (TreeFind& find : folders) {
      if (find.error == 0) find.path.resize(parent_of(find.path).size());
    }
    sort_finds(folders);  // A repository comes before those that it links to.
    for (const TreeFind& folder : folders) {
      refuse_passing_fault(folder.error, folder.path);
      if (folder.error == 0) {
        visit(folder.path, Scope::kPresent);
      } else if (may_hide_settings(folder, root)) {
        set_.add(PathEffect::kProtect, PathPattern(folder.path), closed_folder_rule());
      }
    }
  }

  const Places& places_;
  const FileView& disk_;
  ProtectedList list_;
  ProtectedSet set_;
  ProtectedGit git_;
  NamedPrograms programs_;
  std::map<std::string, Scope> visited_;
  std::set<std::string> unvetted_;  ///< Linked, but by a nested repository that is not linked itself.
};

}  // namespace

NestedSettings::NestedSettings(const Places& places) : workspace_(places.workspace) {
  ProtectedList list = read_protected_list(places);
  for (ProtectedName& name : list.project) names_.push_back(std::move(name.path));
  generated_ = std::move(list.generated);
}

bool NestedSettings::would_be_protected(std::string_view path) const {
  if (!is_within(path, workspace_)) return false;
  const auto is_at = [&](std::string_view name) {
    if (!path.ends_with(name) || path.size() <= workspace_.size() + name.size() ||
        path[path.size() - name.size() - 1] != '/')
      return false;
    const std::vector<std::string_view> folders =
        split(relative_to(path.substr(0, path.size() - name.size()), workspace_), '/');
    return folders.size() <= kNestedSettingsDepth &&
           std::ranges::none_of(folders, [&](std::string_view folder) { return is_listed(generated_, folder); });
  };
  return is_at(".git") || std::ranges::any_of(names_, is_at);
}

PathRules find_protected_paths(const Places& places, const std::vector<std::string>& writable_roots,
                               const std::vector<std::string>& policy_files, const FileView& files) {
  std::vector<std::string> roots = {places.workspace};
  std::set<std::string_view> seen = {places.workspace};
  for (const std::string& root : writable_roots) {
    if (seen.insert(root).second) roots.push_back(root);
  }
  // These hold no project, but a link or a setting may lead into them.
  std::vector<std::string> writable = roots;
  for (const std::string* own : {&places.private_folder, &places.cache_folder}) {
    if (!own->empty()) writable.push_back(*own);
  }
  if (auto shared = shared_git_folder(places.workspace, files)) writable.push_back(std::move(*shared));
  ProtectedPathFinder finder(places, std::move(writable), files);
  finder.protect_own_files(policy_files);
  for (const std::string& root : roots) finder.protect_root(root);
  finder.protect_ancestors();
  finder.protect_user_files();
  return finder.take_rules();
}

}  // namespace policyc
