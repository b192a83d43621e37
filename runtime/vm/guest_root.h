// Lays out a VM's file system, from inside, and enters it.
#pragma once

#include <string>

#include "runtime/vm/guest_layout.h"
#include "runtime/vm/workspace_disk.h"

namespace policyc {

/// Makes the folder first. Throws.
void mount_in_guest(const char* type, const std::string& folder, unsigned long flags = 0,
                    const std::string& options = {});

/// The root is the host's view, which is mounted at `view`, with the roots on `disk` at their own paths. The disk and
/// the ports have no device file in it.
void enter_guest_root(const GuestLayout& layout, const std::string& view, int disk, GuestFiles& files);

}  // namespace policyc
