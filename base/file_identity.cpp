#include "base/file_identity.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <ctime>

namespace policyc {
namespace {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

}  // namespace

Result<FileIdentity> identify(int folder, const std::string& name) {
  struct statx about {};
  if (statx(folder, name.c_str(), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_INO | STATX_BTIME, &about) <
      0)
    return Errno{};
  const bool has_birth = (about.stx_mask & STATX_BTIME) != 0;
  return FileIdentity{makedev(about.stx_dev_major, about.stx_dev_minor), about.stx_ino,
                      has_birth ? about.stx_btime.tv_sec * kNanosecondsPerSecond + about.stx_btime.tv_nsec : 0,
                      S_ISSOCK(about.stx_mode)};
}

int64_t file_clock_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec * kNanosecondsPerSecond + now.tv_nsec;
}

}  // namespace policyc
