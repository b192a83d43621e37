// Tells, with one system call, that a folder's entries or a file's content are as they were when they were read.
//
// Every change sets the inode's change time, which no program can choose. A stamp is given only where that is known to
// hold: on a local file system with times finer than a second, and once the clock has moved past the last change.
#pragma once

#include <cstdint>

namespace policyc {

struct ChangeStamp {
  uint32_t device = 0;
  uint32_t mount = 0;  ///< 0 before Linux 6.8, which reuses the numbers.
  uint64_t inode = 0;
  int64_t changed = 0;  ///< Nanoseconds since 1970; 0 if there is no stamp.

  explicit operator bool() const { return changed != 0; }
  bool operator==(const ChangeStamp&) const = default;
};

/// Of `path` in `folder`, or of `folder` itself if `path` is empty, to compare with one from below. Follows no last
/// link.
ChangeStamp current_stamp(int folder, const char* path);

/// For an open folder that is about to be listed. None if a later change might leave it as it is.
ChangeStamp stamp_before_listing(int folder);
/// The same for a file that is open for reading.
ChangeStamp stamp_before_reading(int file);

}  // namespace policyc
