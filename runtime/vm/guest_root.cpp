#include "runtime/vm/guest_root.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/sandbox/mounts.h"

namespace policyc {
namespace {

constexpr unsigned long kPlainFiles = MS_NOSUID | MS_NODEV;
// Where things are in the initramfs.
constexpr const char* kNewRoot = "/new";
constexpr const char* kGuestStore = "/store";

void make_read_only(const std::string& path) {
  must(mount(nullptr, path.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kPlainFiles, nullptr),
       cat("make ", printable(path), " read-only"));
}

/// `source` is a descriptor, as it is out of sight once the new root is entered.
void bind_in_guest(const UniqueFd& source, const std::string& path) {
  struct stat status {};
  must(fstat(source.get(), &status), cat("find ", printable(path)));
  make_folders(S_ISDIR(status.st_mode) ? path : std::string(parent_of(path)), 0755);
  if (!S_ISDIR(status.st_mode)) mknod(path.c_str(), S_IFREG, 0);
  if (!attach_tree(source, resolve_path(disk(), path).path)) fail_to(cat("mount ", printable(path)), ENOENT);
}

UniqueFd detach_copy(const std::string& path) {
  UniqueFd tree = copy_tree(AT_FDCWD, path);
  if (!tree) fail_to(cat("find ", printable(path)));
  return tree;
}

void lay_out_devices() {
  const std::string dev = cat(kNewRoot, "/dev");
  mount_in_guest("tmpfs", dev, MS_NOSUID, "mode=755");
  for (const char* name : {"/null", "/zero", "/full", "/random", "/urandom", "/tty"}) {
    struct stat device {};
    must(stat(cat("/dev", name).c_str(), &device), "find a device");
    must(mknod(cat(dev, name).c_str(), S_IFCHR | 0666, device.st_rdev), "make a device");
  }
  constexpr std::pair<const char*, const char*> kLinks[] = {
      {"/fd", "/proc/self/fd"}, {"/stdin", "fd/0"}, {"/stdout", "fd/1"}, {"/stderr", "fd/2"}, {"/ptmx", "pts/ptmx"}};
  for (const auto& [name, target] : kLinks) must(symlink(target, cat(dev, name).c_str()), "make a link in /dev");
  mount_in_guest("devpts", dev + "/pts", MS_NOSUID | MS_NOEXEC, "mode=620,ptmxmode=666");
  mount_in_guest("tmpfs", dev + "/shm", kPlainFiles);
  must(mount(nullptr, dev.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID, nullptr), "protect /dev");
}

void lock_in_guest(const std::string& path) {
  if (const UniqueFd tree = copy_tree(AT_FDCWD, path)) {
    restrict_tree(tree, false);
    attach_tree(tree, path);
  }
}

void lay_out_kernel_folders() {
  mount_in_guest("proc", "/proc", kPlainFiles | MS_NOEXEC);
  mount_in_guest("sysfs", "/sys", kPlainFiles | MS_NOEXEC);
  make_read_only("/sys");
  // Root needs no capability to write to these.
  for (const char* path : {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq"}) lock_in_guest(path);
}

/// Init holds `[limits]` with these.
void lay_out_cgroups(uid_t user) {
  constexpr const char* kFolder = "/sys/fs/cgroup";
  mount_in_guest("cgroup2", kFolder, kPlainFiles | MS_NOEXEC);
  const UniqueFd offered(open(cat(kFolder, "/cgroup.subtree_control").c_str(), O_WRONLY | O_CLOEXEC));
  for (const char* controller : {"+memory", "+pids"}) write_all(offered.get(), controller);  // A kernel may lack one.
  // Root owns the files, and so could raise its own limits if it could reach them.
  if (user == 0 && (chown(kFolder, 1, 1) < 0 || chmod(kFolder, 0700) < 0)) fail_to("protect the guest's cgroups");
}

/// The guest's init answers for every name.
void use_own_resolver() {
  make_folders("/etc", 0755);
  unlink("/etc/resolv.conf");
  write_file_atomically("/etc/resolv.conf", "nameserver 127.0.0.1\n");
}

}  // namespace

void mount_in_guest(const char* type, const std::string& folder, unsigned long flags, const std::string& options) {
  make_folders(folder, 0755);
  must(mount(type, folder.c_str(), type, flags, options.c_str()), cat("mount ", type, " in the guest"));
}

void enter_guest_root(const GuestLayout& layout, const std::string& view, int disk, GuestFiles& files) {
  const mode_t mask = umask(0);
  mount_in_guest("tmpfs", kGuestStore, kPlainFiles, "size=90%,nr_inodes=0,mode=755");
  auto new_folder = [count = 0](mode_t mode) mutable {
    std::string folder = cat(kGuestStore, '/', count++);
    make_folders(folder, mode);
    return folder;
  };

  std::map<std::string, UniqueFd> mounts;  // Sorted, so each comes after what holds it.
  for (const std::string& path : layout.shown) {
    if (std::ranges::any_of(layout.shared, [&](const std::string& folder) { return is_within(path, folder); }))
      mounts[path] = detach_copy(view + path);
  }
  for (const std::string& path : layout.shared) mounts[path] = detach_copy(new_folder(01777));
  for (const std::string& path : layout.own) {
    const std::string folder = new_folder(0700);
    must(chown(folder.c_str(), layout.user, layout.group), "give a folder to the user");
    mounts[path] = detach_copy(folder);
  }
  const std::string unpacked = new_folder(0755);
  files.unpack(disk, unpacked, layout.user, layout.group);
  for (const DiskRoot& root : files.roots()) {
    std::erase_if(mounts, [&](const auto& other) {
      return is_within(other.first, root.path) && std::ranges::count(layout.own, other.first) == 0;
    });
    mounts[root.path] = detach_copy(unpacked + root.path);
    restrict_tree(mounts[root.path], root.is_writable);
  }

  // The upper layer holds only the mount points.
  mount_in_guest("overlay", kNewRoot, kPlainFiles,
                 cat("lowerdir=", view, ",upperdir=", new_folder(0755), ",workdir=", new_folder(0700)));
  lay_out_devices();
  if (chdir(kNewRoot) < 0 || mount(".", "/", nullptr, MS_MOVE, nullptr) < 0 || chroot(".") < 0)
    fail_to("enter the root");
  lay_out_kernel_folders();
  lay_out_cgroups(layout.user);
  use_own_resolver();
  for (const auto& [path, tree] : mounts) bind_in_guest(tree, path);
  if (access(layout.home.c_str(), F_OK) < 0 && errno == ENOENT) make_folders(layout.home, 0755);
  for (const std::string& path : files.locked()) lock_in_guest(path);
  make_read_only("/");
  umask(mask);
}

}  // namespace policyc
