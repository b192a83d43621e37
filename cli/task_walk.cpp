#include "cli/task_walk.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {

void TreeWalk::walk(const std::string& top, const Visitor& visit) {
  const UniqueFd holder = open_without_links(AT_FDCWD, std::string(parent_of(top)), O_PATH | O_DIRECTORY);
  if (holder) return enter(holder.get(), top == "/" ? "." : std::string(name_of(top)), top, 0, visit);
  if (errno != ENOENT && errno != ENOTDIR) leave_out(top, describe_errno(errno));
}

void TreeWalk::enter(int folder, const std::string& name, const std::string& path, int depth, const Visitor& visit) {
  if (++entries_ > kMaxEntries) return leave_out(path, cat("there are more than ", kMaxEntries, " entries"));
  struct stat status {};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
    if (errno != ENOENT) leave_out(path, describe_errno(errno));
    return;
  }
  if (!visit({folder, name, path, status}) || !S_ISDIR(status.st_mode)) return;
  if (depth == kMaxDepth) return leave_out(path, cat("it is more than ", kMaxDepth, " folders deep"));
  const UniqueFd inner = open_without_links(folder, name, O_PATH | O_DIRECTORY);
  if (!inner) return leave_out(path, describe_errno(errno));
  Result<std::vector<FolderEntry>> entries = disk().list(cat(path_through(inner), "/."));
  if (!entries) return leave_out(path, describe_errno(entries.error()));
  std::ranges::sort(*entries, {}, &FolderEntry::name);
  for (const FolderEntry& entry : *entries)
    enter(inner.get(), entry.name, join_path(path, entry.name), depth + 1, visit);
}

void TreeWalk::read(const WalkedEntry& file, size_t overlap, const std::function<bool(std::string_view)>& take) {
  constexpr size_t kPiece = 1 << 20;
  constexpr uint64_t kMaxBytes = uint64_t{16} << 30;
  if (static_cast<uint64_t>(file.status.st_size) > kMaxBytes - std::min(bytes_, kMaxBytes)) {
    return leave_out(file.path, "there is more than 16 GiB to read");
  }
  const UniqueFd source = open_without_links(file.folder, file.name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!source) return leave_out(file.path, describe_errno(errno));
  buffer_.resize(kPiece + overlap);
  size_t kept = 0;
  // Up to the size that it had, so that a file which grows cannot hold this up.
  for (off_t left = file.status.st_size; left > 0;) {
    const ssize_t count = ::read(source.get(), buffer_.data() + kept, kPiece);
    if (count < 0) return leave_out(file.path, describe_errno(errno));
    const size_t filled = kept + static_cast<size_t>(count);
    bytes_ += static_cast<uint64_t>(count);
    left -= count;
    if (count == 0 || !take({buffer_.data(), filled})) return;
    kept = std::min(overlap, filled);
    std::memmove(buffer_.data(), buffer_.data() + filled - kept, kept);
  }
}

void TreeWalk::leave_out(const std::string& path, std::string_view why) {
  if (gap_.empty()) gap_ = cat(printable(path), ": ", why);
}

}  // namespace policyc
