#include "compiler/sources/listed_files.h"

#include <algorithm>
#include <climits>

#include "base/paths.h"
#include "compiler/sources/passing_faults.h"

namespace policyc {
namespace {

template <typename T>
Result<T> lasting_answer(Result<T> answer, const std::string& path) {
  refuse_passing_fault(answer.error(), path);
  return answer;
}

}  // namespace

Result<std::vector<FolderEntry>> ListedFiles::list(const std::string& folder) const {
  return lasting_answer(files_.list(folder), folder);
}

const std::vector<FolderEntry>& ListedFiles::entries(const std::string& folder) const {
  auto listing = listings_.find(folder);
  if (listing == listings_.end()) {
    listing = listings_.emplace(folder, list(folder)).first;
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
  if (name.empty() || name == "." || name == "..") return lasting_answer(files_.type_of(path), path);
  const std::string_view parent = parent_of(path);
  if (const auto listing = listings_.find(parent); listing != listings_.end() && listing->second) {
    const auto entry = std::ranges::lower_bound(*listing->second, name, std::less<>(), &FolderEntry::name);
    if (entry == listing->second->end() || entry->name != name) return Errno{ENOENT};
    return entry->type;
  }
  if (const auto known = types_.find(path); known != types_.end()) return known->second;
  // Most of what is asked for lies beneath a folder that is absent, which an earlier answer may already show.
  if (parent != "/" && type_of(std::string(parent)).error() == ENOENT) return Errno{ENOENT};
  return types_.emplace(path, lasting_answer(files_.type_of(path), path)).first->second;
}

Result<std::string> ListedFiles::read_link(const std::string& path) const {
  if (!is(path, FileType::kLink)) return Errno{EINVAL};
  return lasting_answer(files_.read_link(path), path);
}

Result<std::string> ListedFiles::read(const std::string& path, size_t limit) const {
  if (const Result<FileType> type = type_of(path); !type) return Errno{type.error()};
  return lasting_answer(files_.read(path, limit), path);
}

Result<std::string> ListedFiles::summarise(const std::string& path, const FileQuery& query) const {
  if (const Result<FileType> type = type_of(path); !type) return Errno{type.error()};
  return lasting_answer(files_.summarise(path, query), path);
}

}  // namespace policyc
