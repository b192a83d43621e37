#include "state/memo_store.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <tuple>
#include <vector>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/tree_search.h"
#include "state/session.h"

namespace policyc {
namespace {

std::string memo_checksum(std::string_view bytes) {
  const std::string digits = std::to_string(std::hash<std::string_view>()(bytes));
  return std::string(20 - digits.size(), '0') + digits;
}

/// A file is its content, the content's checksum, and this. Another executable may search otherwise, and after a crash
/// a folder's time need not agree with its entries.
std::optional<std::string> memo_label(std::string_view key) {
  const Result<std::string> boot = read_file("/proc/sys/kernel/random/boot_id", 64);
  struct stat own {};
  if (!boot || stat("/proc/self/exe", &own) < 0) return std::nullopt;
  return cat('\n', key, '\n', key.size(), '\n', *boot, own.st_dev, ' ', own.st_ino, ' ', own.st_ctim.tv_sec, ' ',
             own.st_ctim.tv_nsec, "\npolicyc memo 1\n");
}

bool is_private(const struct stat& status) { return status.st_uid == geteuid() && (status.st_mode & 077) == 0; }

/// Never through a link, which could lead to where commands write.
UniqueFd open_memo_folder(const std::string& home) {
  return UniqueFd(open(memo_folder(home).c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/// Under sudo the home may be another user's, who could not remove what is made there.
UniqueFd make_memo_folder(const std::string& home) {
  struct stat status {};
  if (stat(home.c_str(), &status) < 0 || status.st_uid != geteuid()) return {};
  try {
    make_folders(memo_folder(home));
  } catch (const Error&) {
    return {};
  }
  return open_memo_folder(home);
}

void make_room_for_memo(int folder, size_t size) {
  const Result<std::vector<FolderEntry>> entries = list_open_folder(folder);
  if (!entries) return;
  std::vector<std::tuple<time_t, long, size_t, const char*>> memos;
  for (const FolderEntry& entry : *entries) {
    struct stat status {};
    if (fstatat(folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
      memos.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size, entry.name.c_str());
  }
  std::ranges::sort(memos, std::greater<>());
  size_t count = 1;
  for (const auto& [seconds, nanoseconds, bytes, name] : memos) {
    size += bytes;
    if (++count > kMaxMemos || size > kMaxMemoBytes) unlinkat(folder, name, 0);
  }
}

}  // namespace

std::string memo_folder(std::string_view home) { return join_path(agent_state_folder(home), "memos"); }

std::optional<std::string> MemoStore::load(std::string_view key) const {
  const UniqueFd folder = home_.empty() ? UniqueFd() : open_memo_folder(home_);
  if (!folder) return std::nullopt;
  const UniqueFd file(
      openat(folder.get(), memo_checksum(key).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0 || !S_ISREG(status.st_mode) || !is_private(status) ||
      static_cast<size_t>(status.st_size) > kMaxMemoBytes) {
    return std::nullopt;
  }
  std::string content(status.st_size, '\0');
  const std::optional<std::string> label = memo_label(key);
  if (!label || read(file.get(), content.data(), content.size()) != status.st_size) return std::nullopt;
  const size_t tail = memo_checksum("").size() + label->size();
  if (content.size() < tail) return std::nullopt;
  const size_t size = content.size() - tail;
  if (!content.ends_with(memo_checksum(std::string_view(content).substr(0, size)) + *label)) return std::nullopt;
  content.resize(size);
  return content;
}

void MemoStore::save(std::string_view key, std::string_view content) const {
  const std::optional<std::string> label = home_.empty() ? std::nullopt : memo_label(key);
  if (!label) return;
  const std::string tail = memo_checksum(content) + *label;
  const size_t size = content.size() + tail.size();
  rlimit largest{};  // Writing past it would be fatal.
  if (size > kMaxMemoBytes || getrlimit(RLIMIT_FSIZE, &largest) < 0 || size > largest.rlim_cur) return;
  const UniqueFd folder = make_memo_folder(home_);
  if (!folder) return;

  // It has no name until it is whole, so a process that is killed leaves nothing.
  const UniqueFd file(openat(folder.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), content) || !write_all(file.get(), tail)) return;
  const std::string name = memo_checksum(key);
  unlinkat(folder.get(), name.c_str(), 0);
  make_room_for_memo(folder.get(), size);
  std::ignore = linkat(AT_FDCWD, path_through(file).c_str(), folder.get(), name.c_str(), AT_SYMLINK_FOLLOW);
}

}  // namespace policyc
