#include "base/own_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

bool is_other_than_file(const std::string& path) {
  const int saved = errno;
  struct stat status {};
  const bool is_other = lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  errno = saved;
  return is_other;
}

}  // namespace

UniqueFd open_own_file(const std::string& path, int flags, mode_t mode) {
  if (is_other_than_file(path) && std::remove(path.c_str()) < 0 && errno != ENOENT) return {};
  return UniqueFd(open(path.c_str(), flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, mode));
}

bool belongs_to_this_user(const UniqueFd& file) {
  struct stat status {};
  return file && fstat(file.get(), &status) == 0 && status.st_uid == geteuid();
}

void write_own_file(const std::string& path, std::string_view content) {
  if (rmdir(path.c_str()) < 0 && errno == ENOTEMPTY) fail_on_own_file("write", path);
  write_file_atomically(path, content, 0600);
}

void fail_on_own_file(std::string_view verb, const std::string& path, int code) {
  if (is_other_than_file(path))
    throw Error(cat("cannot ", verb, ' ', printable(path), ": it is not a file; remove it"));
  fail_to(cat(verb, ' ', path), code);
}

}  // namespace policyc
