#include "base/files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {

Result<std::string> read_all(int fd, size_t limit) {
  std::string content;
  for (size_t size = 0;;) {
    if (size == content.size()) content.resize(std::max<size_t>(size * 2, 4096));
    const ssize_t count = read(fd, content.data() + size, content.size() - size);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return Errno{};
    if (count == 0) {
      content.resize(size);
      return content;
    }
    size += count;
    if (size > limit) return Errno{EFBIG};
  }
}

Result<std::string> read_file(const std::string& path, size_t limit) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) return Errno{};
  if (!S_ISREG(status.st_mode)) return Errno{S_ISDIR(status.st_mode) ? EISDIR : EINVAL};
  if (static_cast<size_t>(status.st_size) > limit) return Errno{EFBIG};
  return read_all(file.get(), limit);
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = write(fd, data.data(), data.size());
    if (count >= 0) {
      data.remove_prefix(count);
    } else if (errno == EAGAIN) {  // Standard streams are shared with commands, which may leave them non-blocking.
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

namespace {

/// The file has no name until it is whole, so a kill can leave a draft only between the last two calls.
bool replace_through_unnamed_file(const std::string& path, std::string_view content, mode_t mode) {
  const UniqueFd file(open(std::string(parent_of(path)).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  if (!file || !write_all(file.get(), content) || fchmod(file.get(), mode) < 0 || fsync(file.get()) < 0) return false;
  const auto name_it = [source = path_through(file)](const std::string& name) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (name_it(path)) return true;
  const std::string draft = cat(path, '.', getpid());
  if (errno != EEXIST || !name_it(draft)) return false;
  if (rename(draft.c_str(), path.c_str()) == 0) return true;
  unlink(draft.c_str());
  return false;
}

}  // namespace

void write_file_atomically(const std::string& path, std::string_view content, mode_t mode) {
  struct stat old {};
  const bool replaces = lstat(path.c_str(), &old) == 0 && S_ISREG(old.st_mode);
  if (replaces) mode = old.st_mode & 07777;
  if (path.starts_with('/') && replace_through_unnamed_file(path, content, mode)) return;
  std::string draft = path + ".XXXXXX";
  const UniqueFd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) fail_to(cat("write ", path));
  if (!write_all(file.get(), content) || fchmod(file.get(), mode) < 0 || fsync(file.get()) < 0 ||
      rename(draft.c_str(), path.c_str()) < 0) {
    const int code = errno;
    unlink(draft.c_str());
    fail_to(cat("write ", path), code);
  }
}

void make_folders(const std::string& path, mode_t mode) {
  const auto made = [&] { return mkdir(path.c_str(), mode) == 0 || errno == EEXIST; };
  if (made()) return;
  if (errno == ENOENT && parent_of(path) != path) {
    make_folders(std::string(parent_of(path)), mode);
    if (made()) return;
  }
  const int code = errno;
  fail_to(cat("create the folder ", path), code);
}

UniqueFd open_without_links(int folder, const std::string& path, int flags, mode_t mode) {
  const open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC), .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
  return UniqueFd(syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how));
}

Result<std::string> read_link_at(int folder, const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlinkat(folder, path.c_str(), target.data(), target.size());
  if (size < 0) return Errno{};
  return std::string(target.data(), size);
}

std::string path_through(int fd) { return cat("/proc/self/fd/", fd); }

std::pair<UniqueFd, UniqueFd> make_pipe() {
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

void write_setting(const std::string& path, std::string_view value) {
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_all(file.get(), value)) fail_to(cat("write ", path));
}

void tell(std::string_view message) { write_all(STDERR_FILENO, cat("policyc: ", message, '\n')); }

}  // namespace policyc
