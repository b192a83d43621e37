// The calls that make, remove, link or rename a folder entry. Landlock covers them all, so whenever the supervisor has
// nothing to add, it can leave one to the kernel.
#pragma once

#include "runtime/supervisor/guard.h"

namespace policyc {

/// A path that is still in the caller's memory.
struct PathArgument {
  int folder;
  uint64_t address;
};

Reply handle_mkdir(Guard& guard, const Call& call, PathArgument path, mode_t mode);
Reply handle_mknod(Guard& guard, const Call& call, PathArgument path, mode_t mode);
Reply handle_symlink(Guard& guard, const Call& call, uint64_t target, PathArgument path);
Reply handle_unlink(Guard& guard, const Call& call, PathArgument path, int flags);
Reply handle_link(Guard& guard, const Call& call, PathArgument from, PathArgument to, int flags);
Reply handle_rename(Guard& guard, const Call& call, PathArgument from, PathArgument to, unsigned flags);

}  // namespace policyc
