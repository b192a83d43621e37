#include "runtime/vm/boot_files.h"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/vm/host_tools.h"

namespace policyc {
namespace {

constexpr size_t kLargestBootFile = size_t{512} << 20;
constexpr std::string_view kGuestDrivers[] = {"virtio_mmio", "virtio_blk", "fuse", "overlay"};
constexpr std::pair<std::string_view, std::string_view> kChannelDrivers[] = {{"serial", "virtio_console"},
                                                                             {"vsock", "vmw_vsock_virtio_transport"}};

struct Compressor {
  std::string_view magic;
  const char* program;
  const char* package;
  size_t kernel_trailer;  ///< The kernel's build appends the size, unless the format ends with it.
};
constexpr Compressor kCompressors[] = {{"\xfd\x37zXZ", "xz", "xz-utils", 4},
                                       {"\x28\xb5\x2f\xfd", "zstd", "zstd", 4},
                                       {"\x02\x21\x4c\x18", "lz4", "lz4", 4},
                                       {"\x1f\x8b", "gzip", "gzip", 0}};

std::string expand_to_elf(const Policy& policy, std::string_view data, bool is_kernel) {
  if (data.starts_with(ELFMAG)) return std::string(data);
  for (const Compressor& tool : kCompressors) {
    if (!data.starts_with(tool.magic) || data.size() < tool.kernel_trailer) continue;
    if (is_kernel) data.remove_suffix(tool.kernel_trailer);
    std::string expanded = run_host_tool(policy, tool.package, {tool.program, "-dc"}, data);
    if (expanded.starts_with(ELFMAG)) return expanded;
    break;
  }
  throw Error("the guest's kernel, or a module of it, is damaged or compressed in an unknown way");
}

template <typename T>
T field_at(std::string_view data, size_t offset) {
  T value{};
  if (offset <= data.size() && sizeof value <= data.size() - offset)
    std::memcpy(&value, data.data() + offset, sizeof value);
  return value;
}

std::string read_boot_file(const std::string& path) {
  Result<std::string> content = read_file(path, kLargestBootFile);
  if (!content) fail_to(cat("read ", printable(path)), content.error());
  return std::move(*content);
}

std::string module_name(std::string_view path) {
  std::string name(name_of(path).substr(0, name_of(path).find('.')));
  std::ranges::replace(name, '-', '_');
  return name;
}

/// A package that was only unpacked has no modules.dep, so this uses the lists that the kernel's build leaves.
class ModuleIndex {
 public:
  explicit ModuleIndex(const std::string& folder) {
    for (const bool built_in : {false, true}) {
      const Result<std::string> list =
          read_file(cat(folder, built_in ? "/modules.builtin" : "/modules.order"), 1 << 22);
      if (!list) continue;
      for (const std::string_view line : split(*list, '\n'))
        paths_[module_name(cat('/', line))] = built_in ? "" : join_path(folder, line);
    }
  }

  /// Empty if the module is built in.
  Result<std::string> file_of(std::string_view name) const {
    const auto found = paths_.find(name);
    if (found == paths_.end()) return Errno{ENOENT};
    if (found->second.empty()) return std::string();
    for (const char* suffix : {"", ".xz", ".zst", ".gz"}) {
      if (std::string path = found->second + suffix; access(path.c_str(), R_OK) == 0) return path;
    }
    return Errno{ENOENT};
  }

 private:
  std::map<std::string, std::string, std::less<>> paths_;
};

void add_to_cpio(std::string& archive, std::string_view name, mode_t mode, std::string_view content = {}) {
  const auto align = [&] { archive.resize((archive.size() + 3) / 4 * 4); };
  archive += "070701";
  // Inode, mode, owner, group, links, time, size, four device numbers, the name's size, and an unused sum.
  const size_t fields[] = {0, mode, 0, 0, 1, 0, content.size(), 0, 0, 0, 0, name.size() + 1, 0};
  for (const size_t field : fields) {
    for (int shift = 28; shift >= 0; shift -= 4) archive += "0123456789abcdef"[(field >> shift) & 15];
  }
  archive.append(name).push_back('\0');
  align();
  archive += content;
  align();
}

class ModulePacker {
 public:
  ModulePacker(const Policy& policy, const std::string& folder) : policy_(policy), index_(folder) {}

  std::string pack() {
    add_to_cpio(archive_, "modules", S_IFDIR | 0755);
    for (const auto& [channel, channel_driver] : kChannelDrivers) {
      listed_.clear();
      order_.clear();
      for (const std::string_view driver : kGuestDrivers) add(std::string(driver));
      add(std::string(channel_driver));
      add_to_cpio(archive_, cat("modules/", channel), S_IFREG | 0644, order_);
    }
    return std::move(archive_);
  }

 private:
  void add(const std::string& name) {
    if (!listed_.insert(name).second) return;
    const Result<std::string> path = index_.file_of(name);
    if (!path) throw Error(cat("the guest's kernel lacks the module ", printable(name)));
    if (path->empty()) return;
    if (!needs_.contains(name)) {
      const std::string module = expand_to_elf(policy_, read_boot_file(*path), false);
      constexpr std::string_view kKey("\0depends=", 9);
      const size_t found = module.find(kKey);
      needs_[name] = found == std::string::npos ? "" : module.c_str() + found + kKey.size();
      add_to_cpio(archive_, cat("modules/", name, ".ko"), S_IFREG | 0644, module);
    }
    for (const std::string_view needed : split(needs_[name], ',')) add(module_name(cat('/', needed)));
    order_ += cat(name, '\n');
  }

  const Policy& policy_;
  ModuleIndex index_;
  std::map<std::string, std::string> needs_;
  std::set<std::string> listed_;
  std::string order_;
  std::string archive_;
};

/// Symbols and debugging data follow what is loaded, and would only take the guest's memory.
std::string_view loaded_part(std::string_view program) {
  const auto header = field_at<Elf64_Ehdr>(program, 0);
  size_t end = 0;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = field_at<Elf64_Phdr>(program, header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_INTERP) throw Error("only a statically linked policyc can be a guest's init");
    end = std::max<size_t>(end, segment.p_offset + segment.p_filesz);
  }
  return program.substr(0, end);
}

}  // namespace

std::vector<KernelTree> usable_kernels(const std::string& root) {
  constexpr std::string_view kPrefix = "vmlinuz-";
  std::vector<KernelTree> kernels;
  const Result<std::vector<FolderEntry>> entries = disk().list(join_path(root, "boot"));
  for (const FolderEntry& entry : entries ? *entries : std::vector<FolderEntry>()) {
    const std::string image = join_path(root, cat("boot/", entry.name));
    if (!entry.name.starts_with(kPrefix) || access(image.c_str(), R_OK) < 0) continue;
    for (const char* parent : {"lib/modules/", "usr/lib/modules/"}) {
      const std::string modules = join_path(root, cat(parent, entry.name.substr(kPrefix.size())));
      const ModuleIndex index(modules);
      const auto has = [&](std::string_view driver) { return static_cast<bool>(index.file_of(driver)); };
      if (!std::ranges::all_of(kGuestDrivers, has) ||
          !std::ranges::all_of(kChannelDrivers, [&](const auto& channel) { return has(channel.second); }))
        continue;
      kernels.push_back({image, modules});
      break;
    }
  }
  std::ranges::sort(kernels, [](const KernelTree& left, const KernelTree& right) {
    return strverscmp(left.image.c_str(), right.image.c_str()) > 0;
  });
  return kernels;
}

std::string unpack_kernel(const Policy& policy, std::string_view image) {
  // The offsets are those of the x86 boot protocol.
  if (field_at<uint32_t>(image, 0x202) == 0x53726448) {
    const size_t start = (field_at<uint8_t>(image, 0x1f1) + size_t{1}) * 512 + field_at<uint32_t>(image, 0x248);
    image = image.substr(std::min(start, image.size()), field_at<uint32_t>(image, 0x24c));
  }
  return expand_to_elf(policy, image, true);
}

bool has_pvh_entry(std::string_view kernel) {
  const auto header = field_at<Elf64_Ehdr>(kernel, 0);
  for (size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = field_at<Elf64_Phdr>(kernel, header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_NOTE || segment.p_offset > kernel.size()) continue;
    constexpr std::string_view kNote("\x12\0\0\0Xen\0", 8);  // XEN_ELFNOTE_PHYS32_ENTRY, and its owner.
    if (kernel.substr(segment.p_offset, segment.p_filesz).find(kNote) != std::string_view::npos) return true;
  }
  return false;
}

std::string pack_modules(const Policy& policy, const std::string& folder) {
  return ModulePacker(policy, folder).pack();
}

UniqueFd make_initramfs(std::string_view modules) {
  std::string archive(modules);
  add_to_cpio(archive, "init", S_IFREG | 0755, loaded_part(read_boot_file("/proc/self/exe")));
  add_to_cpio(archive, "TRAILER!!!", 0);
  return memory_file(archive);
}

}  // namespace policyc
