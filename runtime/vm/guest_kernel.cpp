#include "runtime/vm/guest_kernel.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "base/files.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "runtime/vm/boot_files.h"
#include "runtime/vm/host_tools.h"

namespace policyc {
namespace {

constexpr const char* kKernelVariable = "POLICYC_VM_KERNEL";
constexpr const char* kKernelAdvice =
    "set POLICYC_VM_KERNEL to a folder with boot/vmlinuz-VERSION and lib/modules/VERSION, such as an unpacked package";
/// Raise it when an entry's content changes, as with the list of modules.
constexpr int kKernelCacheVersion = 1;
constexpr size_t kKeptKernels = 3;

/// A package's name is `prefix`, a version, and `suffix`.
struct KernelPackages {
  const char* prefix;
  const char* suffix;
  const char* modules_prefix;  ///< If the modules come apart.
};
constexpr KernelPackages kKernelPackages[] = {{"linux-image-", "-cloud-amd64-unsigned", nullptr},        // Debian
                                              {"linux-image-unsigned-", "-generic", "linux-modules-"}};  // Ubuntu

void remove_download(const std::string& path) {
  const auto remove_one = [](const char* entry, const struct stat*, int, FTW*) { return remove(entry) < 0 ? -1 : 0; };
  if (nftw(path.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
    fail_to(cat("remove ", printable(path)));
}

class KernelCache {
 public:
  /// Other runs wait here, so one prepares and the rest find its work.
  explicit KernelCache(const Policy& policy) : policy_(policy), folder_(vm_cache_folder(policy.places)) {
    make_folders(folder_);
    lock_ = open_without_links(AT_FDCWD, folder_, O_RDONLY | O_DIRECTORY);
    if (!lock_ || flock(lock_.get(), LOCK_EX) < 0) fail_to(cat("lock ", printable(folder_)));
    remove_download(download_);  // That of a run that was killed.
  }

  std::string from_tree(const KernelTree& tree) const {
    for (const std::string& path : {tree.image, tree.modules}) {
      if (is_replaceable(policy_, path))
        throw Error(cat("commands may write to ", printable(path),
                        ", so the guest's kernel cannot come from there; move it out of the writable folders"));
    }
    std::string entry = entry_for(cat(file_stamp(tree.image), file_stamp(tree.modules)));
    if (!is_complete(entry)) fill(entry, tree);
    return entry;
  }

  std::string from_packages() const {
    const std::string packages = newest_packages();
    std::string entry = entry_for(packages);
    if (is_complete(entry)) return entry;
    tell(cat("downloading the guest's kernel, once: ", printable(packages)));
    try {
      const std::vector<KernelTree> kernels = usable_kernels(download(packages));
      if (kernels.empty()) throw Error(cat(printable(packages), " lacks a driver that the guest needs"));
      fill(entry, kernels.front());
    } catch (const Error& error) {
      remove_download(download_);
      throw Error(cat(error.what(), "\n  to fix it: run apt-get update, or ", kKernelAdvice));
    }
    remove_download(download_);
    return entry;
  }

 private:
  std::string entry_for(std::string_view source) const {
    return cat(folder_, "/v", kKernelCacheVersion, '-', sha256_hex(source).substr(0, 24));
  }

  static bool is_complete(const std::string& entry) {
    return std::ranges::all_of(std::initializer_list<const char*>{".vmlinux", ".qemu", ".modules"},
                               [&](const char* suffix) { return access(cat(entry, suffix).c_str(), R_OK) == 0; });
  }

  void fill(const std::string& entry, const KernelTree& tree) const {
    const Result<std::string> image = read_file(tree.image, size_t{512} << 20);
    if (!image) fail_to(cat("read ", printable(tree.image)), image.error());
    const std::string kernel = unpack_kernel(policy_, *image);
    write_file_atomically(entry + ".modules", pack_modules(policy_, tree.modules), 0600);
    write_file_atomically(entry + ".vmlinux", kernel, 0600);
    const std::string for_qemu = entry + ".qemu";
    unlink(for_qemu.c_str());
    if (!has_pvh_entry(kernel) || link(cat(entry, ".vmlinux").c_str(), for_qemu.c_str()) < 0)
      write_file_atomically(for_qemu, *image, 0600);
    remove_older(entry, ".modules", kKeptKernels - 1);
  }

  /// Removes the entries that have a file with `suffix`, all but `fresh` and the `kept` newest others.
  void remove_older(const std::string& fresh, std::string_view suffix, size_t kept) const {
    const Result<std::vector<FolderEntry>> files = disk().list(folder_);
    if (!files) return;
    std::multimap<std::pair<time_t, long>, std::string, std::greater<>> by_age;
    for (const FolderEntry& file : *files) {
      const std::string path = join_path(folder_, file.name);
      struct stat status {};
      if (!path.ends_with(suffix) || path.starts_with(fresh) || lstat(path.c_str(), &status) < 0) continue;
      by_age.emplace(std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec),
                     file.name.substr(0, file.name.size() - suffix.size()) + '.');
    }
    size_t rank = 0;
    for (const auto& [made, start] : by_age) {
      if (++rank <= kept) continue;
      for (const FolderEntry& file : *files) {
        if (file.name.starts_with(start)) unlink(join_path(folder_, file.name).c_str());
      }
    }
  }

  /// Asking apt takes a second, so its answer is kept until its lists change.
  std::string newest_packages() const {
    const std::string note = entry_for(file_stamp("/var/lib/apt/lists")) + ".packages";
    if (const Result<std::string> known = read_file(note, 4096)) return *known;
    if (find_host_tool("apt-cache", &policy_).empty()) throw Error(cat("no kernel for the guest: ", kKernelAdvice));
    const std::string offered = run_host_tool(policy_, "apt", {"apt-cache", "pkgnames", "linux-image-"});
    for (const KernelPackages& kind : kKernelPackages) {
      std::string newest;
      for (std::string_view name : split(offered, '\n')) {
        if (!name.starts_with(kind.prefix) || !name.ends_with(kind.suffix)) continue;
        const std::string version(name.substr(strlen(kind.prefix)));
        if (version[0] >= '0' && version[0] <= '9' && strverscmp(version.c_str(), newest.c_str()) > 0) newest = version;
      }
      if (newest.empty()) continue;
      std::string packages = cat(kind.prefix, newest);
      if (kind.modules_prefix != nullptr) packages += cat(' ', kind.modules_prefix, newest);
      write_file_atomically(note, packages, 0600);
      remove_older(note, ".packages", 0);
      return packages;
    }
    throw Error(cat("apt offers no kernel for the guest: run apt-get update, or ", kKernelAdvice));
  }

  /// Apt checks each package against the distribution's signed lists. Returns the folder that they are unpacked in.
  std::string download(std::string_view packages) const {
    make_folders(download_);
    std::vector<std::string> command = {"apt-get", "-qq", "download"};
    for (const std::string_view name : split(packages, ' ')) command.emplace_back(name);
    run_host_tool(policy_, "apt", command, {}, download_);
    const Result<std::vector<FolderEntry>> files = disk().list(download_);
    for (const FolderEntry& file : files ? *files : std::vector<FolderEntry>())
      run_host_tool(policy_, "dpkg", {"dpkg-deb", "-x", join_path(download_, file.name), "tree"}, {}, download_);
    return join_path(download_, "tree");
  }

  const Policy& policy_;
  std::string folder_;
  std::string download_ = join_path(folder_, "download");
  UniqueFd lock_;
};

/// Empty if the kernel has to be downloaded.
std::vector<KernelTree> kernels_at_hand(const Environment& environment) {
  const std::string chosen = variable(environment, kKernelVariable);
  if (chosen.empty()) return usable_kernels("/");
  if (!chosen.starts_with('/')) throw Error(cat(kKernelVariable, " must be an absolute path"));
  std::vector<KernelTree> kernels = usable_kernels(chosen);
  if (kernels.empty()) {
    throw Error(cat(kKernelVariable, ": ", printable(chosen), " has no readable boot/vmlinuz-VERSION whose ",
                    "lib/modules/VERSION has virtio, vsock, FUSE and overlayfs"));
  }
  return kernels;
}

}  // namespace

std::string vm_cache_folder(const Places& places) { return join_path(places.state, "vm"); }

std::string file_stamp(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) < 0) return cat(path, '\n');
  return cat(path, ' ', status.st_ino, ' ', status.st_size, ' ', status.st_ctim.tv_sec, '.', status.st_ctim.tv_nsec,
             '\n');
}

GuestKernel prepare_guest_kernel(const Policy& policy, bool for_qemu) {
  const std::vector<KernelTree> at_hand = kernels_at_hand(policy.places.environment);
  const KernelCache cache(policy);
  const std::string entry = at_hand.empty() ? cache.from_packages() : cache.from_tree(at_hand.front());
  UniqueFd image = open_without_links(AT_FDCWD, cat(entry, for_qemu ? ".qemu" : ".vmlinux"), O_RDONLY);
  if (!image) fail_to("open the guest's kernel");
  Result<std::string> modules = read_file(entry + ".modules", size_t{256} << 20);
  if (!modules) fail_to("read the guest's modules", modules.error());
  return {std::move(image), std::move(*modules), entry};
}

HostCheck check_guest_kernel() {
  HostCheck check{"a kernel for the guest", "", kKernelAdvice};
  try {
    if (kernels_at_hand(current_environment()).empty() && find_host_tool("apt-get", nullptr).empty())
      check.problem = "/boot has none that will do, and there is no apt to download one";
  } catch (const Error& error) {
    check.problem = error.what();
  }
  return check;
}

}  // namespace policyc
