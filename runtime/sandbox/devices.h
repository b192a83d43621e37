// The sandbox's own /dev. The host's would expose disks to root, and the user's other terminals to anyone.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace policyc {

struct Device {
  std::string path;  ///< Where it goes in the new /dev.
  UniqueFd mount;
};

/// Takes the harmless devices, the command's terminal and those in the sorted `listed` from the host's /dev.
std::vector<Device> copy_devices(const std::vector<std::string>& listed);

/// Covers /dev with one that holds those, new pseudo-terminals and an empty /dev/shm.
void mount_devices(const std::vector<Device>& devices);

/// Keeps /dev/shm within about `bytes`. What the supervisor makes there for a command is charged to no limit's cgroup.
void bound_shared_memory(uint64_t bytes);

}  // namespace policyc
