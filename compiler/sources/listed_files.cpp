#include "compiler/sources/listed_files.h"

#include <algorithm>
#include <climits>

#include "base/paths.h"

namespace policyc {

const std::vector<FolderEntry>& ListedFiles::entries(const std::string& folder) const {
  auto listing = listings_.find(folder);
  if (listing == listings_.end()) {
    listing = listings_.emplace(folder, files_.list(folder)).first;
    if (listing->second) std::ranges::sort(*listing->second, {}, &FolderEntry::name);
  }
  return listing->second ? *listing->second : none_;
}

bool ListedFiles::is(const std::string& path, FileType type) const {
  const Result<FileType> found = type_of(path);
  return found && *found == type;
}

Result<FileType> ListedFiles::type_of(const std::string& path) const {
  if (path.size() >= PATH_MAX) return Errno{ENAMETOOLONG};
  const std::string_view name = name_of(path);
  if (name.empty() || name == "." || name == "..") return files_.type_of(path);
  const std::string_view parent = parent_of(path);
  if (const auto listing = listings_.find(parent); listing != listings_.end() && listing->second) {
    const auto entry = std::ranges::lower_bound(*listing->second, name, std::less<>(), &FolderEntry::name);
    if (entry == listing->second->end() || entry->name != name) return Errno{ENOENT};
    return entry->type;
  }
  if (const auto known = types_.find(path); known != types_.end()) return known->second;
  // Most of what is asked for lies beneath a folder that is absent, which an earlier answer may already show.
  if (parent != "/" && type_of(std::string(parent)).error() == ENOENT) return Errno{ENOENT};
  return types_.emplace(path, files_.type_of(path)).first->second;
}

Result<std::string> ListedFiles::read_link(const std::string& path) const {
  if (!is(path, FileType::kLink)) return Errno{EINVAL};
  return files_.read_link(path);
}

Result<std::string> ListedFiles::read(const std::string& path, size_t limit) const {
  if (const Result<FileType> type = type_of(path); !type) return Errno{type.error()};
  return files_.read(path, limit);
}

Result<std::string> ListedFiles::summarise(const std::string& path, const FileQuery& query) const {
  if (const Result<FileType> type = type_of(path); !type) return Errno{type.error()};
  return files_.summarise(path, query);
}

}  // namespace policyc
