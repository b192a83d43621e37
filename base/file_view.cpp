#include "base/file_view.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>

#include "base/byte_stream.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/tree_search.h"
#include "base/unique_fd.h"

namespace policyc {
namespace {

constexpr size_t kMaxLinksInPath = 40;  // The kernel's own limit.

class Disk final : public FileView {
 public:
  Result<FileType> type_of(const std::string& path) const override {
    struct stat status {};
    if (lstat(path.c_str(), &status) < 0) return Errno{};
    return type_from_mode(status.st_mode);
  }

  Result<std::vector<FolderEntry>> list(const std::string& folder) const override {
    const UniqueFd fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!fd) return Errno{};
    return list_open_folder(fd.get());
  }

  Result<std::string> read_link(const std::string& path) const override { return read_link_at(AT_FDCWD, path); }

  Result<std::string> read(const std::string& path, size_t limit) const override { return read_file(path, limit); }

  Result<std::string> summarise(const std::string& path, const FileQuery& query) const override {
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file) return Errno{};
    return summarise_open_file(file.get(), query);
  }
};

void resolve_onto(ResolvedPath& result, const FileView& files, std::string_view path) {
  if (path.starts_with('/')) result.path = "/";
  for (const std::string_view name : split(path, '/')) {
    if (name == ".") continue;
    if (name == "..") {
      result.path.resize(parent_of(result.path).size());
      continue;
    }
    if (result.path.size() >= PATH_MAX) {  // The look at this folder has failed already.
      result.path.append(1, '/').append(name);
      continue;
    }
    std::string next = join_path(result.path, name);
    const Result<std::string> target = files.read_link(next);
    if (target && result.links.size() < kMaxLinksInPath) {
      result.links.push_back(std::move(next));
      resolve_onto(result, files, *target);
    } else {
      result.path = std::move(next);
    }
  }
}

}  // namespace

FileType type_from_mode(mode_t mode) {
  if (S_ISREG(mode)) return FileType::kFile;
  if (S_ISDIR(mode)) return FileType::kFolder;
  return S_ISLNK(mode) ? FileType::kLink : FileType::kOther;
}

const FileView& disk() {
  static const Disk instance;
  return instance;
}

ResolvedPath resolve_path(const FileView& files, std::string_view path) {
  ResolvedPath result{"/", {}};
  resolve_onto(result, files, path);
  return result;
}

}  // namespace policyc
