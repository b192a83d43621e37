#include "base/tree_search.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/paths.h"

namespace policyc {

std::vector<TreeFind> FileView::search(const std::string& root, const TreeQuery& query) const {
  std::vector<TreeFind> finds;
  for (std::vector<std::string> pending = {root}; !pending.empty();) {
    const std::string folder = std::move(pending.back());
    pending.pop_back();
    const Result<std::vector<FolderEntry>> entries = list(folder);
    if (!entries) {
      finds.push_back({folder, FileType::kFolder, entries.error()});
      continue;
    }
    for (const TreePick& pick : query.pick(folder, *entries)) {
      if (pick.is_found) finds.push_back({join_path(folder, pick.entry.name), pick.entry.type});
      if (pick.is_entered) pending.push_back(join_path(folder, pick.entry.name));
    }
  }
  sort_finds(finds);
  return finds;
}

void sort_finds(std::vector<TreeFind>& finds) {
  const auto rank = [](char c) { return c == '/' ? 0 : static_cast<unsigned char>(c); };
  std::ranges::sort(finds, [&](const TreeFind& a, const TreeFind& b) {
    if (a.path == b.path) return a.error < b.error;
    return std::ranges::lexicographical_compare(a.path, b.path, {}, rank, rank);
  });
}

Result<std::vector<FolderEntry>> list_open_folder(int folder) {
  std::vector<FolderEntry> entries;
  alignas(dirent64) std::array<char, 8192> buffer;
  for (;;) {
    const ssize_t size = getdents64(folder, buffer.data(), buffer.size());
    if (size < 0) return Errno{};
    if (size == 0) return entries;
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      offset += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      struct stat status {};
      status.st_mode = DTTOIF(entry->d_type);
      if (entry->d_type == DT_UNKNOWN && fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno == ENOENT) continue;
        return Errno{};  // A part must not pass for the whole.
      }
      entries.push_back({std::string(name), type_from_mode(status.st_mode)});
    }
  }
}

}  // namespace policyc
