// The calls that change a file's mode, owner, times, attributes or flags. No Landlock ABI covers them, so the
// supervisor always performs them itself, on the very file that it judged.
#pragma once

#include "runtime/supervisor/guard.h"

namespace policyc {

/// How a call names its file.
struct Subject {
  static Subject open_file(int fd) { return {fd, std::nullopt}; }
  static Subject at(int folder, uint64_t path, int flags = 0) { return {folder, path, flags}; }

  int fd;
  std::optional<uint64_t> path;
  int flags = 0;  ///< AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
};

enum class TimeFormat : uint8_t { kSeconds, kMicroseconds, kNanoseconds };

Reply handle_chmod(Guard& guard, const Call& call, const Subject& subject, mode_t mode);
Reply handle_chown(Guard& guard, const Call& call, const Subject& subject, uid_t user, gid_t group);
Reply handle_times(Guard& guard, const Call& call, const Subject& subject, uint64_t times, TimeFormat format);
/// These two take their other arguments from the second on.
Reply handle_setxattr(Guard& guard, const Call& call, const Subject& subject);
Reply handle_removexattr(Guard& guard, const Call& call, const Subject& subject);
Reply handle_flags_ioctl(Guard& guard, const Call& call);

}  // namespace policyc
