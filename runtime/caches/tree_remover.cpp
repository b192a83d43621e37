#include "runtime/caches/tree_remover.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <utility>

#include "base/file_view.h"
#include "base/files.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace policyc {
namespace {

/// A deeper folder is moved to the top of the tree, so that no depth uses up the stack or the descriptors.
constexpr int kDeepestRemoved = 64;

/// A bind mount need not change the device.
bool is_top_of_mount(int entry) {
  struct statx about {};
  return statx(entry, "", AT_EMPTY_PATH, 0, &about) < 0 || (about.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

}  // namespace

int TreeRemover::remove(int holder, const std::string& name) {
  error_ = 0;
  remove_entry(holder, name, 0);
  return error_;
}

void TreeRemover::note_failure(int error) {
  if (error_ == 0 && error != ENOENT) error_ = error;
}

void TreeRemover::remove_entry(int folder, const std::string& name, int depth) {
  const UniqueFd entry(openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!entry || fstat(entry.get(), &status) < 0) return note_failure(errno);
  const bool is_folder = S_ISDIR(status.st_mode);
  if (is_folder) {
    if (depth == 0) {
      top_ = entry.get();
      device_ = status.st_dev;
    }
    if (status.st_dev != device_ || (depth > 0 && is_top_of_mount(entry.get()))) return note_failure(EXDEV);
    const std::string pinned = path_through(entry);
    if ((status.st_mode & S_IRWXU) != S_IRWXU) chmod(pinned.c_str(), S_IRWXU);  // Go makes its modules read-only.
    if (depth == kDeepestRemoved) {
      if (renameat(folder, name.c_str(), top_, cat(".deep-", status.st_ino).c_str()) < 0) return note_failure(errno);
      moved_ = true;
      return;
    }
    do {
      empty_folder(entry.get(), pinned, depth);
    } while (depth == 0 && std::exchange(moved_, false));
  }
  if (unlinkat(folder, name.c_str(), is_folder ? AT_REMOVEDIR : 0) < 0) return note_failure(errno);
  if (is_folder || status.st_nlink == 1) freed_ += static_cast<uint64_t>(status.st_blocks) * 512;
}

void TreeRemover::empty_folder(int folder, const std::string& pinned, int depth) {
  const Result<std::vector<FolderEntry>> entries = disk().list(pinned + "/.");
  if (!entries) return note_failure(entries.error());
  for (const FolderEntry& entry : *entries) remove_entry(folder, entry.name, depth + 1);
}

}  // namespace policyc
