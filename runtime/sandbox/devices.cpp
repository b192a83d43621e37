#include "runtime/sandbox/devices.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/sandbox/mounts.h"

namespace policyc {

std::vector<Device> copy_devices(const std::vector<std::string>& listed) {
  std::vector<Device> devices;
  const auto add = [&devices](const std::string& source, const std::string& path) {
    UniqueFd mount = copy_tree(AT_FDCWD, source);
    if (!mount) return;
    restrict_mount(mount.get(), MOUNT_ATTR_RDONLY);  // This stops changes to the node, not writes to the device.
    devices.push_back({path, std::move(mount)});
  };
  for (const char* path : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    add(path, path);
  }
  for (const std::string& path : listed) {
    const std::string node = resolve_path(disk(), path).path;
    if (!std::ranges::binary_search(listed, node)) continue;  // A link must not bring in a node that is denied.
    struct stat status {};
    if (lstat(node.c_str(), &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) add(node, path);
  }
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    std::array<char, 64> terminal{};
    if (ttyname_r(stream, terminal.data(), terminal.size()) != 0) continue;
    add(terminal.data(), "/dev/console");  // ttyname() looks through /dev when the /dev/pts name does not lead to it.
    break;
  }
  return devices;
}

void mount_devices(const std::vector<Device>& devices) {
  const UniqueFd dev = mount_tmpfs("/dev");
  for (const Device& device : devices) {
    if (parent_of(device.path) != "/dev") make_folders(std::string(parent_of(device.path)), 0755);
    must(mknod(device.path.c_str(), S_IFREG, 0), "fill /dev");
    attach_tree(device.mount, device.path);
  }
  constexpr std::array<std::pair<const char*, const char*>, 5> kLinks = {{{"fd", "/proc/self/fd"},
                                                                          {"stdin", "/proc/self/fd/0"},
                                                                          {"stdout", "/proc/self/fd/1"},
                                                                          {"stderr", "/proc/self/fd/2"},
                                                                          {"ptmx", "pts/ptmx"}}};
  for (const auto& [name, target] : kLinks) must(symlinkat(target, dev.get(), name), "fill /dev");
  must(mkdirat(dev.get(), "shm", 0), "make /dev/shm");
  must(fchmodat(dev.get(), "shm", 01777, 0), "make /dev/shm");
  must(mkdirat(dev.get(), "pts", 0755), "make /dev/pts");
  must(mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=620"), "mount /dev/pts");
}

void bound_shared_memory(uint64_t bytes) {
  constexpr uint64_t kBytesPerInode = 4096;  // The kernel takes extended attributes out of the room for inodes.
  const std::string options = cat("size=", bytes, ",nr_inodes=", bytes / kBytesPerInode);
  must(mount(nullptr, "/dev", nullptr, MS_REMOUNT | MS_NOSUID | MS_NODEV, options.c_str()), "limit /dev/shm");
}

}  // namespace policyc
