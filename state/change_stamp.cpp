#include "state/change_stamp.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <csignal>

#include "base/file_identity.h"

namespace policyc {
namespace {

constexpr unsigned kUniqueMountId = 0x4000;  // STATX_MNT_ID_UNIQUE.
/// Changes within one tick of the kernel's clock can share a time. A tick is at most 10 ms.
constexpr int64_t kSettlingNanoseconds = 20'000'000;

struct StampedFileSystem {
  uint32_t magic;
  bool stamps_content;
  bool needs_mount;
};

/// On any other, such as NFS, FUSE or 9P, the times are a server's word, and may be old.
constexpr StampedFileSystem kStampedFileSystems[] = {
    {EXT4_SUPER_MAGIC, true, false},      {XFS_SUPER_MAGIC, true, false},
    {BTRFS_SUPER_MAGIC, true, false},     {TMPFS_MAGIC, false, false},  // A write through a mapping sets no time.
    {OVERLAYFS_SUPER_MAGIC, false, true},  // The time is the top layer's, and the next mount may have other layers.
};

ChangeStamp settled_stamp(int opened, int64_t now, bool of_content) {
  const ChangeStamp stamp = current_stamp(opened, "");
  struct statfs about {};
  if (!stamp || stamp.changed > now - kSettlingNanoseconds || fstatfs(opened, &about) < 0) return {};
  const bool is_dependable = std::ranges::any_of(kStampedFileSystems, [&](const StampedFileSystem& known) {
    return known.magic == static_cast<uint32_t>(about.f_type) && (known.stamps_content || !of_content) &&
           (stamp.mount != 0 || !known.needs_mount);
  });
  return is_dependable ? stamp : ChangeStamp{};
}

/// Only the first write through a mapping sets the time. The kernel gives a lease only if nobody could be writing so.
bool has_no_writer(int file) {
  // Should somebody open it meanwhile, the signal is one that is ignored.
  if (fcntl(file, F_SETSIG, SIGURG) < 0 || fcntl(file, F_SETLEASE, F_RDLCK) < 0) return false;
  return fcntl(file, F_SETLEASE, F_UNLCK) == 0;
}

}  // namespace

ChangeStamp current_stamp(int folder, const char* path) {
  // A 9P mount takes on the type of its server's file system. What gives it away is that it has no birth times.
  constexpr unsigned kNeeded = STATX_INO | STATX_CTIME | STATX_BTIME;
  struct statx about;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | (*path == '\0' ? AT_EMPTY_PATH : 0);
  if (statx(folder, path, flags, kNeeded | kUniqueMountId, &about) < 0 || (about.stx_mask & kNeeded) != kNeeded)
    return {};
  // The names in an encrypted folder change when its key is added.
  if (about.stx_ctime.tv_nsec == 0 || (about.stx_attributes & STATX_ATTR_ENCRYPTED) != 0) return {};
  return {
      about.stx_dev_major << 20 | about.stx_dev_minor,
      (about.stx_mask & kUniqueMountId) != 0 ? static_cast<uint32_t>(about.stx_mnt_id) : 0, about.stx_ino,
      static_cast<int64_t>(static_cast<uint64_t>(about.stx_ctime.tv_sec) * 1'000'000'000 + about.stx_ctime.tv_nsec)};
}

ChangeStamp stamp_before_listing(int folder) { return settled_stamp(folder, file_clock_now(), false); }

ChangeStamp stamp_before_reading(int file) {
  const int64_t now = file_clock_now();  // First, so that a writer who comes after the check leaves a later time.
  return has_no_writer(file) ? settled_stamp(file, now, true) : ChangeStamp{};
}

}  // namespace policyc
