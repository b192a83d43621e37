#include "runtime/sandbox/mounts.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/sandbox/devices.h"
#include "runtime/sandbox/holds.h"
#include "runtime/sandbox/masks.h"

namespace policyc {
namespace {

void set_mount_attributes(int mount, uint64_t attributes, unsigned flags) {
  mount_attr change{.attr_set = attributes};
  must(syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &change, sizeof change), "restrict a mount");
}

}  // namespace

void restrict_tree(const UniqueFd& tree, bool writable) {
  set_mount_attributes(tree.get(), MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID | (writable ? 0 : MOUNT_ATTR_RDONLY),
                       AT_RECURSIVE);
}

UniqueFd copy_tree(int folder, const std::string& path) {
  const UniqueFd source = open_without_links(folder, path, O_PATH);
  if (!source) return {};
  return UniqueFd(syscall(SYS_open_tree, source.get(), "", OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH));
}

bool attach_tree(const UniqueFd& tree, const std::string& path) {
  const UniqueFd target = open_without_links(AT_FDCWD, path, O_PATH);
  constexpr unsigned kByDescriptor = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
  if (target && syscall(SYS_move_mount, tree.get(), "", target.get(), "", kByDescriptor) == 0) return true;
  if (errno != ENOENT) fail_to(cat("mount on ", path));
  return false;
}

void restrict_mount(int mount, uint64_t attributes) { set_mount_attributes(mount, attributes, 0); }

UniqueFd mount_tmpfs(const std::string& path) {
  must(mount("tmpfs", path.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"), "mount a tmpfs");
  return UniqueFd(must(open(path.c_str(), O_PATH | O_CLOEXEC), "open a tmpfs"));
}

void apply_mounts(const MountPlan& plan, const IdMaps& ids, const std::vector<std::string>& listed_devices) {
  // What stays usable is copied first, since the copies keep the flags that they have now.
  const std::vector<Device> devices = copy_devices(listed_devices);
  const bool all_writable = plan.writable == std::vector<std::string>{"/"};
  std::vector<std::pair<std::string, UniqueFd>> writable;
  for (const std::string& folder : all_writable ? std::vector<std::string>() : plan.writable) {
    if (folder == "/dev" || folder == "/dev/shm") continue;  // The sandbox has its own.
    UniqueFd tree = copy_tree(AT_FDCWD, folder);
    if (!tree) fail_to(cat("make ", folder, " writable"));
    restrict_tree(tree, true);
    writable.emplace_back(folder, std::move(tree));
  }
  const UniqueFd tmp = plan.tmp.path.empty() ? UniqueFd() : copy_private_tmp(plan.tmp);
  apply_pins(plan.holds);
  const UniqueFd root(must(open("/", O_PATH | O_CLOEXEC), "open /"));
  restrict_tree(root, all_writable);

  // The masks are made on a file system that the new /dev then covers.
  const UniqueFd workshop = mount_tmpfs("/dev");
  mount_devices(devices);
  if (tmp) attach_private_tmp(plan.tmp, tmp);
  for (const auto& [folder, tree] : writable) {
    if (is_within(folder, "/dev")) make_folders(folder, 0755);
    attach_tree(tree, folder);
  }
  apply_holds(plan.holds);
  must(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
  apply_masks(plan.masks, workshop, ids.mask_owner);
}

}  // namespace policyc
