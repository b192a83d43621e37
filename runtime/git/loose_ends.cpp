#include "runtime/git/loose_ends.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <optional>
#include <utility>
#include <vector>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "runtime/git/git_gate.h"
#include "runtime/git/set_aside.h"

namespace policyc {
namespace {

/// Opens a folder that a command may have closed.
UniqueFd open_as_owner(const std::string& path) {
  UniqueFd folder = open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY);
  struct stat status {};
  if (folder && fstat(folder.get(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
    chmod(path_through(folder).c_str(), status.st_mode | S_IRWXU);
  return folder;
}

bool rename_as_refused(const std::string& path, std::string_view reason) {
  const UniqueFd folder = open_as_owner(std::string(parent_of(path)));
  const Result<std::string> aside = set_aside_entry(folder.get(), std::string(name_of(path)));
  if (!aside) {
    if (aside.error() == ENOENT) return true;
    tell(cat("do not run git here until you have looked at ", printable(path), ": ", reason));
    return false;
  }
  tell(cat(printable(path), " was set aside as ", printable(*aside), ": ", reason));
  return true;
}

const Hold* hold_at(const std::vector<Hold>& holds, std::string_view path) {
  const auto hold = std::ranges::lower_bound(holds, path, std::less<>(), &Hold::path);
  return hold != holds.end() && hold->path == path ? &*hold : nullptr;
}

bool was_open_to_commands(const std::vector<Hold>& holds, std::string_view path) {
  if (hold_at(holds, path) != nullptr) return false;
  for (; path != "/"; path = parent_of(path)) {
    const Hold* hold = hold_at(holds, path);
    if (hold != nullptr && hold->kind != Hold::Kind::kPinned) return hold->kind == Hold::Kind::kWritable;
  }
  return true;
}

bool lists_git_folder(const std::vector<FolderEntry>& entries) {
  const auto has = [&](std::string_view name) { return std::ranges::count(entries, name, &FolderEntry::name) > 0; };
  return has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
}

}  // namespace

bool set_aside_stray_head(const std::string& folder) {
  const std::string head = join_path(folder, "HEAD");
  return disk().type_of(head).error() == ENOENT ||
         rename_as_refused(head, "git could take its folder for a repository");
}

void tidy_git_folder(const std::string& git_folder, const std::vector<Hold>& holds, int64_t started) {
  for (std::vector<std::string> folders = {git_folder}; !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    if (folder.size() + NAME_MAX + 1 >= PATH_MAX) {  // Git's own, relative, paths reach further.
      tell(cat("do not run git here until you have looked at ", printable(git_folder), ": it is nested too deeply"));
      continue;
    }
    struct stat status {};
    const auto is_new = [&](const std::string& path) {
      return lstat(path.c_str(), &status) == 0 &&
             status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec >= started;
    };
    // Most are folders of objects that have not changed. Two links mean no subfolder, where links are counted.
    if (is_new(folder)) {
      if ((status.st_mode & S_IRUSR) == 0 || (status.st_mode & S_IXUSR) == 0) open_as_owner(folder);
    } else if (status.st_nlink == 2) {
      continue;
    }
    const Result<std::vector<FolderEntry>> entries = disk().list(folder);
    if (!entries) continue;
    if (lists_git_folder(*entries) && was_open_to_commands(holds, folder) &&
        (is_within(folder, join_path(git_folder, "modules")) ||
         is_within(folder, join_path(git_folder, "worktrees")))) {
      rename_as_refused(join_path(folder, "HEAD"), "git could take its folder for a submodule's");
    }
    for (const FolderEntry& entry : *entries) {
      if (entry.type != FileType::kFolder && entry.type != FileType::kLink) continue;
      std::string path = join_path(folder, entry.name);
      if (entry.type == FileType::kFolder) {
        folders.push_back(std::move(path));
      } else if (was_open_to_commands(holds, path)) {
        // An old link can come to a new place inside a folder that was renamed.
        bool has_moved = is_new(path);
        for (std::string above = folder; !has_moved && above != git_folder; above.resize(parent_of(above).size()))
          has_moved = is_new(above);
        if (has_moved) rename_as_refused(path, "git would write through this link");
      }
    }
  }
}

HeldGitConfig::HeldGitConfig(std::string path)
    : path_(std::move(path)), identity_(identify(AT_FDCWD, path_)), before_(read_file(path_, kMaxGitConfigBytes)) {}

void HeldGitConfig::vet(const Policy& policy) const {
  const Result<FileIdentity> now = identify(AT_FDCWD, path_);
  // With no birth time, a new file can have the old one's identity.
  if (!before_ || !identity_ || (now && *now == *identity_ && now->born != 0)) return;
  struct stat status {};
  if (lstat(path_.c_str(), &status) < 0) return;
  const Result<std::string> after = S_ISREG(status.st_mode) ? read_file(path_, kMaxGitConfigBytes) : Errno{EINVAL};
  if (after && *after == *before_ && now && *now == *identity_) return;
  const std::optional<std::string> objection =
      after ? git_config_objection(*before_, *after, work_tree_check(policy, path_)) : "it is not a plain file";
  if (!objection) {
    if (status.st_nlink > 1) write_file_atomically(path_, *after);  // A command may have kept the other name.
  } else if (rename_as_refused(path_, cat("it was replaced during the run, and ", *objection))) {
    write_file_atomically(path_, *before_, S_ISREG(status.st_mode) ? status.st_mode & 0644 : 0600);
  }
}

}  // namespace policyc
