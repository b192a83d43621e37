#include "compiler/targets/holds.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "compiler/targets/devices.h"

namespace policyc {
namespace {

constexpr size_t kMaxHolds = 20'000;

class HoldBuilder {
 public:
  HoldBuilder(const Policy& policy, const FileView& files)
      : places_(policy.places), policy_(policy.files), files_(files) {}

  MountPlan build() {
    plan_.masks = lower_masks(policy_, files_);
    for (const PathRule& rule : policy_.rules()) {
      if (rule.effect == PathEffect::kAllowWrite && !is_device_grant(rule))
        grant_matches(rule.pattern, rule.pattern.base());
    }
    for (const std::string& path : granted_) {
      if (!is_in_root(path)) plan_.writable.push_back(path);
    }
    for (const std::string& path : granted_) want(path, Hold::Kind::kWritable);
    for (const PathRule& rule : policy_.rules()) hold_rule(rule);
    for (const std::string& path : policy_.read_boundaries()) hold_read_boundary(path);
    settle();
    refuse_wildcard_denies();
    plan_private_tmp();
    return std::move(plan_);
  }

 private:
  using Names = std::span<const std::string_view>;

  bool is(const std::string& path, FileType wanted) const {
    const Result<FileType> type = files_.type_of(path);
    return type && *type == wanted;
  }

  std::vector<std::string> paths_within(const std::string& folder, bool only_folders) const {
    std::vector<std::string> paths;
    if (!is(folder, FileType::kFolder)) return paths;
    if (const Result<std::vector<FolderEntry>> entries = files_.list(folder)) {
      for (const FolderEntry& entry : *entries) {
        if (!only_folders || entry.type == FileType::kFolder) paths.push_back(join_path(folder, entry.name));
      }
    }
    return paths;
  }

  bool is_writable(const std::string& path) const {
    const Result<FileType> type = files_.type_of(path);
    if (!type || *type == FileType::kLink) return false;
    return (*type == FileType::kFolder ? policy_.write_folder(path) : policy_.write(path)).allowed();
  }

  bool is_in_root(std::string_view path) const {
    return std::ranges::any_of(plan_.writable, [&](const std::string& root) { return is_within(path, root); });
  }

  /// A grant counts as what it matches now, since mounting the folder above would grant more.
  void grant_matches(const PathPattern& pattern, const std::string& path) {
    if (pattern.covers(path)) {
      if (is_writable(path)) granted_.insert(path);
    } else if (pattern.reaches_beneath(path)) {
      for (const std::string& inner : paths_within(path, false)) grant_matches(pattern, inner);
    }
  }

  /// Of two wishes for one path, the stricter stands.
  void want(const std::string& path, Hold::Kind kind, Hold::Filler filler = Hold::Filler::kMarkedFolder) {
    if (!is_in_root(path)) return;
    const auto [known, is_new] = wanted_.try_emplace(path, Hold{path, kind, filler});
    if (!is_new && kind > known->second.kind) known->second = {path, kind, filler};
    if (wanted_.size() > kMaxHolds) {
      throw Error(cat("this engine would need more than ", kMaxHolds, " mounts, such as one on ", printable(path),
                      "; use fewer or wider rules, or the full engine"));
    }
  }

  void freeze(const std::string& path, Hold::Filler filler = Hold::Filler::kMarkedFolder) {
    if (!is_in_root(path)) return;
    std::string seen = path;
    Result<FileType> type = files_.type_of(seen);
    const int error = type.error();
    while (!type && seen != "/") {
      seen.resize(parent_of(seen).size());
      type = files_.type_of(seen);
    }
    if (seen != path && type && *type != FileType::kFolder) return want(seen, Hold::Kind::kPinned);
    // A folder that cannot be searched now could be opened up later.
    want(error == 0 || error == ENOENT ? path : seen, Hold::Kind::kReadOnly, filler);
  }

  void hold_rule(const PathRule& rule) {
    if (rule.effect == PathEffect::kAllowWrite || rule.effect == PathEffect::kAllowRead ||
        rule.effect == PathEffect::kDenyRead) {
      return;
    }
    if (rule.pattern.is_literal()) return hold_path(rule, rule.pattern.base());
    if (rule.effect == PathEffect::kDenyWrite) return;
    const std::string glob = rule.pattern.glob();
    hold_matches(rule, rule.pattern.base(), split(glob, '/'));
  }

  /// Built-in wildcards stand for hooks, worktrees and submodules. The folder that holds those is frozen, so that no
  /// new one can appear, and each that is there is opened again.
  void hold_matches(const PathRule& rule, const std::string& path, Names names) {
    if (names.empty()) return hold_path(rule, path);
    if (!names.front().starts_with('*')) return hold_matches(rule, join_path(path, names.front()), names.subspan(1));
    // Git takes any entry of `worktrees` for a worktree.
    freeze(path, name_of(path) == "worktrees" ? Hold::Filler::kEmptyFolder : Hold::Filler::kMarkedFolder);
    if (names.size() == 1 || names[1] == "*") return;
    for (const std::string& inner : paths_within(path, true)) {
      const bool is_any_depth = names.front() == "**";
      if (is_any_depth && !is(join_path(inner, "HEAD"), FileType::kFile)) {
        hold_matches(rule, inner, names);  // A part of a submodule's name.
        continue;
      }
      if (!is_writable(inner)) continue;
      want(inner, Hold::Kind::kWritable);
      hold_matches(rule, inner, names.subspan(1));
      if (is_any_depth) hold_matches(rule, join_path(inner, "modules"), names);
    }
  }

  void hold_path(const PathRule& rule, const std::string& path) {
    if (!is_in_root(path)) return;
    const std::string_view name = name_of(path);
    const bool is_folder = is(path, FileType::kFolder) && !is_placeholder_folder(files_, path);
    if (rule.effect == PathEffect::kNoLinks) {
      // A stray HEAD must not cost a work tree its symlinks.
      const bool is_work_tree =
          name != ".git" && files_.type_of(join_path(path, ".git")) && !files_.type_of(join_path(path, "objects"));
      if (is_folder && !is_work_tree && is_writable(path)) git_folders_.insert(path);
      return;
    }
    if (rule.effect == PathEffect::kFolderOnly && is_folder) return want(path, Hold::Kind::kPinned);
    const std::string folder(parent_of(path));
    const bool is_absent = files_.type_of(path).error() == ENOENT;
    if (name == "HEAD" && rule.effect == PathEffect::kProtect) {
      // Anything called HEAD makes `git diff HEAD` ambiguous. Git gives up on a repository whose `commondir` is a
      // folder, and a HEAD is set aside before that placeholder goes. So one that stands beside it is a command's.
      const std::string stopper = join_path(folder, "commondir");
      const bool is_free = !is(stopper, FileType::kLink) && is_vacant_folder(files_, stopper);
      if ((is_absent && is_free) || is_placeholder_folder(files_, stopper)) {
        wanted_.erase(stopper);
        return freeze(stopper);
      }
    }
    if (rule.effect == PathEffect::kDenyWrite || !is_absent) return freeze(path, filler_for(rule, path));
    // Only a supervisor reads the first, and the second is inside a submodule's git folder.
    if (name == kGitConfigStaging || (name == ".git" && rule.effect == PathEffect::kProtect)) return;
    const auto is_beneath = [&](const std::string& granted) { return is_within(granted, folder); };
    if (name == ".git" && rule.pattern.is_literal() && std::ranges::none_of(granted_, is_beneath) &&
        !is_within(places_.workspace, folder)) {
      // A submodule that is not checked out. A `.git` in it that is no repository would stop `git status`.
      return freeze(folder, Hold::Filler::kEmptyFolder);
    }
    freeze(path, filler_for(rule, path));
  }

  static Hold::Filler filler_for(const PathRule& rule, std::string_view path) {
    const bool is_read_as_file = rule.effect == PathEffect::kProtect && !placeholder_text(name_of(path)).empty();
    return is_read_as_file ? Hold::Filler::kFile : Hold::Filler::kMarkedFolder;
  }

  void hold_read_boundary(const std::string& path) {
    if (!is_in_root(path)) return;
    if (!policy_.read(path).allowed()) return freeze(path);
    if (is_writable(path)) want(path, Hold::Kind::kWritable);
  }

  /// Whether `path` is writable under the mounts that are settled so far.
  bool is_open(std::string_view path) const {
    for (std::string_view at = path;; at = parent_of(at)) {
      const auto hold = settled_.find(at);
      if (hold != settled_.end() && hold->second.kind != Hold::Kind::kPinned)
        return hold->second.kind == Hold::Kind::kWritable;
      if (at == "/") return is_in_root(path);
    }
  }

  /// Keeps the wishes that change something, and pins the folders above them.
  void settle() {
    for (const std::string& folder : git_folders_) want(folder, Hold::Kind::kWritable);
    for (const auto& [path, hold] : wanted_) {
      // A git folder is a mount of its own, so that no link can be moved into it.
      const bool is_git_folder = git_folders_.contains(path);
      if (hold.kind == Hold::Kind::kWritable ? is_open(path) && !is_git_folder : !is_open(path)) continue;
      if (hold.kind == Hold::Kind::kReadOnly) refuse_if_case_is_ignored(path);
      settled_.emplace(path, hold);
      for (std::string above(parent_of(path)); above != "/" && is_open(parent_of(above));
           above.resize(parent_of(above).size())) {
        settled_.try_emplace(above, Hold{above, Hold::Kind::kPinned, Hold::Filler::kEmptyFolder});
      }
    }
    for (const auto& [path, hold] : settled_) plan_.holds.push_back(hold);
    std::ranges::copy_if(git_folders_, std::back_inserter(plan_.git_folders),
                         [&](const std::string& folder) { return is_open(folder); });
  }

  /// On such a file system the kernel may reach a file by another spelling without passing its mount.
  void refuse_if_case_is_ignored(const std::string& path) const {
    std::string other(name_of(path));
    for (char& c : other) c = static_cast<char>((c | 0x20) >= 'a' && (c | 0x20) <= 'z' ? c ^ 0x20 : c);
    other = join_path(parent_of(path), other);
    if (other == path || !files_.type_of(other) || is(other, FileType::kFolder)) return;
    const std::vector<std::string> listed = paths_within(std::string(parent_of(path)), false);
    if (std::ranges::count(listed, other) > 0) return;
    throw Error(cat("this engine cannot protect ", printable(path),
                    " on a file system that ignores case; move the project to one that does not"));
  }

  void refuse_wildcard_denies() const {
    for (const PathRule& rule : policy_.rules()) {
      if (rule.effect != PathEffect::kDenyWrite || rule.pattern.is_literal()) continue;
      const auto reaches = [&](const std::string& path) { return is_open(path) && rule.pattern.reaches_beneath(path); };
      if (!is_open(rule.pattern.base()) && std::ranges::none_of(granted_, reaches) &&
          std::ranges::none_of(settled_, [&](const auto& hold) { return reaches(hold.first); })) {
        continue;
      }
      throw Error(cat("this engine cannot hold ", rule.rule->str(), " (", rule.rule->origin.str(),
                      "): mounts cannot deny a wildcard for files that are made later; name the paths instead"));
    }
  }

  /// The entries of the host's /tmp that the policy speaks of stay in sight.
  void plan_private_tmp() {
    if (policy_.shared_folders().empty()) return;
    const std::string& tmp = policy_.shared_folders().front();
    if (!is(tmp, FileType::kFolder) || is_in_root(tmp) || places_.workspace == tmp || !policy_.read(tmp).allowed())
      return;
    std::set<std::string> shown;
    const auto show = [&](const std::string& path) {
      if (path != tmp && is_within(path, tmp)) shown.insert(path.substr(0, path.find('/', tmp.size() + 1)));
    };
    show(places_.workspace);
    for (const PathRule& rule : policy_.rules()) show(rule.pattern.base());
    for (const std::string& path : policy_.read_boundaries()) show(path);
    for (const std::string& path : granted_) show(path);
    plan_.tmp = {tmp, join_path(places_.private_folder, "shared-tmp"), {}};
    std::ranges::copy_if(shown, std::back_inserter(plan_.tmp.shown),
                         [&](const std::string& path) { return files_.type_of(path) && !is(path, FileType::kLink); });
  }

  const Places& places_;
  const FilePolicy& policy_;
  const FileView& files_;
  MountPlan plan_;
  std::set<std::string> granted_;
  std::set<std::string> git_folders_;
  std::map<std::string, Hold> wanted_;  ///< Sorted, so a folder comes before what is in it.
  std::map<std::string, Hold, std::less<>> settled_;
};

}  // namespace

MountPlan lower_to_mounts_alone(const Policy& policy, const FileView& files) {
  return HoldBuilder(policy, files).build();
}

}  // namespace policyc
