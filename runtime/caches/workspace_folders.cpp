#include "runtime/caches/workspace_folders.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <optional>

#include "base/file_view.h"
#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "runtime/caches/tree_remover.h"
#include "state/task_record.h"

namespace policyc {
namespace {

/// The folder, its ledger, its doors, and last its label, so that a removal that is cut short is taken up again.
constexpr std::string_view kWorkspaceSuffixes[] = {"", ".made", ".doors", kWorkspaceLabelSuffix};
/// A label is a symlink, which is made in one step. Its text is this, which keeps it from leading anywhere, and a path.
constexpr std::string_view kWorkspaceLabelHeading = "policyc workspace 1:";

constexpr time_t kLabelRenewalSeconds = 24L * 3600;
/// A workspace may only be out of sight: on a disk that is not mounted, or in a container that shares the home folder.
constexpr time_t kGoneWorkspaceSeconds = 7 * kLabelRenewalSeconds;
/// More than the one that a run can add, and few enough that it is not held up for long.
constexpr int kWorkspacesRemovedAtOnce = 4;

std::optional<time_t> age_of_label(int folder, const std::string& path) {
  struct stat status {};
  if (fstatat(folder, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return std::nullopt;
  return time(nullptr) - status.st_mtime;
}

bool renew_label(int holder, const std::string& label) {
  return utimensat(holder, label.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) == 0;
}

/// A run may outlast its label's week. Nobody can lock a folder for writing, so this lock is in nobody's way.
void hold_until_exit(const std::string& own) {
  UniqueFd folder = open_without_links(AT_FDCWD, own, O_RDONLY | O_DIRECTORY);
  struct flock lock {};
  lock.l_type = F_RDLCK;
  if (folder && fcntl(folder.get(), F_OFD_SETLK, &lock) == 0) folder.release();
}

bool is_held_by_a_run(int holder, const std::string& id) {
  const UniqueFd folder = open_without_links(holder, id, O_RDONLY | O_DIRECTORY);
  struct flock lock {};
  lock.l_type = F_WRLCK;
  return folder && fcntl(folder.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/// The path of the workspace called `id`, if it has gone.
std::optional<std::string> gone_workspace(int holder, const std::string& id) {
  const std::string label = cat(id, kWorkspaceLabelSuffix);
  if (age_of_label(holder, label).value_or(0) < kGoneWorkspaceSeconds) return std::nullopt;
  const Result<std::string> text = read_link_at(holder, label);
  if (!text || !text->starts_with(kWorkspaceLabelHeading)) return std::nullopt;
  std::string workspace = text->substr(kWorkspaceLabelHeading.size());
  const int error = disk().type_of(workspace).error();
  if ((error != ENOENT && error != ENOTDIR) || !sha256_hex(workspace).starts_with(id)) return std::nullopt;
  return workspace;
}

void remove_workspace_entries(int holder, const std::string& id) {
  for (const std::string_view suffix : kWorkspaceSuffixes) {
    if (TreeRemover().remove(holder, cat(id, suffix)) == 0) continue;
    renew_label(holder, cat(id, kWorkspaceLabelSuffix));  // So that it does not take the others' turn for a week.
    return;
  }
}

void remove_gone_workspaces(int holder, const std::string& own, const std::string& home) {
  int left = kWorkspacesRemovedAtOnce;
  for (const std::string& name : workspace_entries(std::string(parent_of(own)), name_of(own), true)) {
    if (!name.ends_with(kWorkspaceLabelSuffix)) continue;
    const std::string id = name.substr(0, name.size() - kWorkspaceLabelSuffix.size());
    const std::optional<std::string> workspace = gone_workspace(holder, id);
    if (!workspace || is_held_by_a_run(holder, id)) continue;
    TaskRecord(home, *workspace).discard();  // A set-up is no longer done once its caches have gone.
    remove_workspace_entries(holder, id);
    if (--left == 0) return;
  }
}

void keep_workspace_folder(const std::string& own, const Places& places) {
  hold_until_exit(own);
  const std::optional<time_t> age = age_of_label(AT_FDCWD, cat(own, kWorkspaceLabelSuffix));
  if (age && *age < kLabelRenewalSeconds) return;
  const UniqueFd holder = open_without_links(AT_FDCWD, std::string(parent_of(own)), O_PATH | O_DIRECTORY);
  if (!belongs_to_this_user(holder)) return;
  const std::string label = cat(name_of(own), kWorkspaceLabelSuffix);
  const bool is_marked =
      age ? renew_label(holder.get(), label)
          : symlinkat(cat(kWorkspaceLabelHeading, places.workspace).c_str(), holder.get(), label.c_str()) == 0;
  if (is_marked) remove_gone_workspaces(holder.get(), own, places.home);
}

}  // namespace

std::vector<std::string> workspace_entries(const std::string& holder, std::string_view id, bool all) {
  const Result<std::vector<FolderEntry>> entries = disk().list(holder);
  std::vector<std::string> names;
  for (const FolderEntry& entry : entries ? *entries : std::vector<FolderEntry>()) {
    const std::string_view owner = std::string_view(entry.name).substr(0, entry.name.find('.'));
    const bool is_an_id =
        owner.size() == id.size() && owner.find_first_not_of("0123456789abcdef") == std::string_view::npos;
    const bool is_ours = std::ranges::count(kWorkspaceSuffixes, std::string_view(entry.name).substr(owner.size())) > 0;
    if (is_ours && (all ? is_an_id : owner == id)) names.push_back(entry.name);
  }
  std::ranges::sort(names);
  return names;
}

void keep_workspace_folders(const Places& places) {
  for (const std::string* own : {&places.private_folder, &places.cache_folder}) {
    if (!own->empty()) keep_workspace_folder(*own, places);
  }
}

}  // namespace policyc
