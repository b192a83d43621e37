// What a VM boots from, made out of a kernel as distributions ship it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/policy/policy.h"

namespace policyc {

struct KernelTree {
  std::string image;    ///< A vmlinuz.
  std::string modules;  ///< Its folder in lib/modules.
};

/// The kernels in `root`/boot that can be read and have every driver that a guest needs, newest first.
std::vector<KernelTree> usable_kernels(const std::string& root);

/// The uncompressed kernel in a vmlinuz. Firecracker takes no other, and QEMU starts it sooner. Throws.
std::string unpack_kernel(const Policy& policy, std::string_view image);
/// Whether QEMU can start this uncompressed kernel.
bool has_pvh_entry(std::string_view kernel);

/// A cpio archive, with no end mark, of the modules that a guest loads. `modules/CHANNEL` lists them in the order of
/// loading, for the channels "serial" and "vsock". Throws.
std::string pack_modules(const Policy& policy, const std::string& folder);

/// `modules` with this very executable as `/init`. It is made for each run, so it is never stale.
UniqueFd make_initramfs(std::string_view modules);

}  // namespace policyc
