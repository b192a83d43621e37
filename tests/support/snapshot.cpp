#include "tests/support/snapshot.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc::test {

Snapshot snapshot_of(const std::string& folder) {
  Snapshot snapshot;
  const Result<std::vector<FolderEntry>> entries = disk().list(folder);
  if (!entries) return snapshot;
  for (const FolderEntry& entry : *entries) {
    const std::string path = join_path(folder, entry.name);
    struct stat status {};
    if (lstat(path.c_str(), &status) < 0) continue;
    const Result<std::string> content =
        S_ISLNK(status.st_mode) ? read_link_at(AT_FDCWD, path) : read_file(path, 1 << 26);
    snapshot[entry.name] = cat(status.st_mode, ' ', content ? *content : "");
    if (!S_ISDIR(status.st_mode)) continue;
    for (auto& [inner, description] : snapshot_of(path)) snapshot[cat(entry.name, '/', inner)] = std::move(description);
  }
  return snapshot;
}

std::string differences(const Snapshot& before, const Snapshot& after, bool contents) {
  std::string lines;
  for (const auto& [path, description] : before) {
    if (!after.contains(path)) lines += cat("- ", path, '\n');
  }
  for (const auto& [path, description] : after) {
    const auto old = before.find(path);
    if (old == before.end()) {
      lines += cat("+ ", path, '\n');
    } else if (contents && old->second != description) {
      lines += cat("~ ", path, '\n');
    }
  }
  return lines;
}

}  // namespace policyc::test
