#include "runtime/git/loose_ends.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <vector>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

/// Opens a folder that a command may have closed.
UniqueFd open_as_owner(const std::string& path) {
  UniqueFd folder = open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY);
  struct stat status {};
  if (folder && fstat(folder.get(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
    chmod(cat("/proc/self/fd/", folder.get()).c_str(), status.st_mode | S_IRWXU);
  return folder;
}

bool rename_as_refused(const std::string& path, std::string_view reason) {
  const UniqueFd folder = open_as_owner(std::string(parent_of(path)));
  const std::string name(name_of(path));
  std::string aside = cat(name.substr(0, 128), ".refused");
  for (int n = 2; identify(folder.get(), aside); ++n) aside = cat(name.substr(0, 128), '.', n, ".refused");
  if (renameat(folder.get(), name.c_str(), folder.get(), aside.c_str()) < 0) {
    if (errno == ENOENT) return true;
    tell(cat("do not run git here until you have looked at ", printable(path), ": ", reason));
    return false;
  }
  tell(cat(printable(path), " was set aside as ", printable(aside), ": ", reason));
  return true;
}

}  // namespace

bool set_aside_stray_head(const std::string& folder) {
  const std::string head = join_path(folder, "HEAD");
  return disk().type_of(head).error() == ENOENT ||
         rename_as_refused(head, "git could take its folder for a repository");
}

void set_aside_new_links(const FilePolicy& policy, const std::string& git_folder, int64_t started) {
  for (std::vector<std::string> folders = {git_folder}; !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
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
    for (const FolderEntry& entry : *entries) {
      if (entry.type != FileType::kFolder && entry.type != FileType::kLink) continue;
      std::string path = join_path(folder, entry.name);
      if (entry.type == FileType::kFolder) {
        folders.push_back(std::move(path));
      } else if (!path.ends_with(".refused") && policy.write(path).allowed()) {
        // An old link can come to a new place inside a folder that was renamed.
        bool has_moved = is_new(path);
        for (std::string above = folder; !has_moved && above != git_folder; above.resize(parent_of(above).size()))
          has_moved = is_new(above);
        if (has_moved) rename_as_refused(path, "git would write through this link");
      }
    }
  }
}

}  // namespace policyc
