// Chooses what goes into a VM and writes it to the disk. No byte of a hidden path does.
#pragma once

#include "runtime/vm/workspace_tree.h"

namespace policyc {

/// Fills `packed`, and returns the bytes used. A tree past the limits is refused before any file is read.
uint64_t pack_workspace(const Policy& policy, const DiskLimits& limits, int disk, PackedTree& packed);

}  // namespace policyc
