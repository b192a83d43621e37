// Builds the sandbox's view of the file system, in the current mount namespace.
#pragma once

#include <sys/mount.h>
#ifndef MOUNT_ATTR_RDONLY  // glibc has the new mount interface from 2.36.
#include <linux/mount.h>
#endif

#include <string>

#include "base/unique_fd.h"
#include "compiler/targets/mounts.h"
#include "runtime/sandbox/namespaces.h"

namespace policyc {

/// Makes everything read-only but the plan's folders, replaces /dev and /proc, and masks what is hidden. The caller
/// must enter its working folder again afterwards.
void apply_mounts(const MountPlan& plan, const IdMaps& ids, const std::vector<std::string>& listed_devices = {});

/// A detached copy of the mounts at and beneath `path`. None, with errno set, if the path is gone or holds a symlink.
UniqueFd copy_tree(int folder, const std::string& path);
/// Attaches a detached tree. False if `path` is gone. Throws on any other failure, a symlink included.
bool attach_tree(const UniqueFd& tree, const std::string& path);
/// Device nodes and set-id programs work nowhere in the tree.
void restrict_tree(const UniqueFd& tree, bool writable);
/// Sets MOUNT_ATTR_ flags on one mount.
void restrict_mount(int mount, uint64_t attributes);
/// Mounts a new, empty tmpfs and returns its root.
UniqueFd mount_tmpfs(const std::string& path);

}  // namespace policyc
