// `policyc clean`: removes private caches, temporary folders and ledgers. Commands have filled them, so everything is
// done by descriptor and no link is followed.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/confine.h"
#include "cli/find_places.h"
#include "cli/options.h"
#include "cli/output.h"
#include "runtime/engines/trust_files.h"
#include "runtime/sandbox/placeholders.h"
#include "runtime/vm/guest_kernel.h"
#include "state/task_record.h"

namespace policyc {
namespace {

std::string size_in_words(uint64_t bytes) {
  constexpr std::string_view kUnits[] = {"KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  uint64_t tenths = bytes * 10 / 1024;
  for (; tenths >= 10240 && unit + 1 < std::size(kUnits); ++unit) tenths /= 1024;
  return cat(tenths / 10, '.', tenths % 10, ' ', kUnits[unit]);
}

class TreeRemover {
 public:
  /// Returns 0, or the first errno. It removes all that it can either way.
  int remove(int holder, const std::string& name) {
    error_ = 0;
    remove_entry(holder, name, 0);
    return error_;
  }

  uint64_t freed() const { return freed_; }

 private:
  /// A deeper folder is moved to the top of the tree, so that no depth uses up the stack or the descriptors.
  static constexpr int kMaxDepth = 64;

  void note_failure(int error) {
    if (error_ == 0 && error != ENOENT) error_ = error;
  }

  void remove_entry(int folder, const std::string& name, int depth) {
    const UniqueFd entry(openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!entry || fstat(entry.get(), &status) < 0) return note_failure(errno);
    const bool is_folder = S_ISDIR(status.st_mode);
    if (is_folder) {
      if (depth == 0) {
        top_ = entry.get();
        device_ = status.st_dev;
      }
      if (status.st_dev != device_) return note_failure(EXDEV);
      const std::string pinned = cat("/proc/self/fd/", entry.get());
      if ((status.st_mode & S_IRWXU) != S_IRWXU) chmod(pinned.c_str(), S_IRWXU);  // Go makes its modules read-only.
      if (depth == kMaxDepth) {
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

  void empty_folder(int folder, const std::string& pinned, int depth) {
    const Result<std::vector<FolderEntry>> entries = disk().list(pinned + "/.");
    if (!entries) return note_failure(entries.error());
    for (const FolderEntry& entry : *entries) remove_entry(folder, entry.name, depth + 1);
  }

  int top_ = -1;
  dev_t device_ = 0;
  bool moved_ = false;
  int error_ = 0;
  uint64_t freed_ = 0;
};

/// The entries of `holder` that belong to the workspace called `id`, or with `all` to any workspace.
std::vector<std::string> workspace_entries(const std::string& holder, std::string_view id, bool all) {
  const Result<std::vector<FolderEntry>> entries = disk().list(holder);
  std::vector<std::string> names;
  for (const FolderEntry& entry : entries ? *entries : std::vector<FolderEntry>()) {
    std::string_view owner = entry.name;
    if (constexpr std::string_view kLedger = ".made"; owner.ends_with(kLedger)) owner.remove_suffix(kLedger.size());
    const bool is_an_id =
        owner.size() == id.size() && owner.find_first_not_of("0123456789abcdef") == std::string_view::npos;
    if (all ? is_an_id : owner == id) names.push_back(entry.name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

int clean_command(const CleanOptions& options) {
  refuse_if_nested();
  // With --all there need be no workspace.
  const Places places = find_places(options.all ? "/" : options.policy.workspace);
  clear_stale_placeholders(places.home);
  TreeRemover remover;
  bool found = false;
  bool failed = false;
  const auto remove = [&](int folder, const std::string& holder, const std::string& name) {
    found = true;
    const uint64_t before = remover.freed();
    const std::string path = printable(join_path(holder, name));
    if (const int error = remover.remove(folder, name)) {
      failed = true;
      tell(cat("cannot remove all of ", path, ": ", describe_errno(error)));
    } else {
      print(cat("Removed ", path, " (", size_in_words(remover.freed() - before), ")\n"));
    }
  };
  for (const std::string& path : TaskRecord(places.home, places.workspace).forget(options.all)) {
    found = true;
    print(cat("Removed ", printable(path), '\n'));
  }
  for (const std::string* own : {&places.cache_folder, &places.private_folder}) {
    const std::string holder(parent_of(*own));
    const UniqueFd folder = open_without_links(AT_FDCWD, holder, O_PATH | O_DIRECTORY);
    struct stat status {};
    // No run uses a holder that is a link or another user's.
    if (!folder || fstat(folder.get(), &status) < 0 || status.st_uid != geteuid()) continue;
    for (const std::string& path : sweep_trust_folders(holder)) {
      found = true;
      print(cat("Removed ", printable(path), '\n'));
    }
    for (const std::string& name : workspace_entries(holder, name_of(*own), options.all)) {
      remove(folder.get(), holder, name);
    }
  }
  if (const std::string kernels = vm_cache_folder(places); options.all && disk().type_of(kernels)) {
    remove(open_without_links(AT_FDCWD, places.state, O_PATH | O_DIRECTORY).get(), places.state,
           std::string(name_of(kernels)));
  }
  print(found ? cat("Freed ", size_in_words(remover.freed()), ".\n") : "Nothing to remove.\n");
  return failed ? kOwnFailure : 0;
}

}  // namespace policyc
