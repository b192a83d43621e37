// Finds or downloads the guest's kernel, without root, and keeps what is made of it in policyc's state folder, which no
// sandbox can write. Each entry is named for what it was made from, so a stale one is never found.
#pragma once

#include <string>

#include "base/unique_fd.h"
#include "compiler/policy/policy.h"
#include "runtime/engines/host_probe.h"

namespace policyc {

struct GuestKernel {
  UniqueFd image;
  std::string modules;  ///< From `pack_modules`.
  std::string entry;    ///< The path to which a suffix is added to keep more about this kernel.
};

std::string vm_cache_folder(const Places& places);

/// Takes the kernel from $POLICYC_VM_KERNEL, else from /boot, else from the distribution's packages. Throws.
GuestKernel prepare_guest_kernel(const Policy& policy, bool for_qemu);

HostCheck check_guest_kernel();

/// Changes whenever the file at `path` does.
std::string file_stamp(const std::string& path);

}  // namespace policyc
