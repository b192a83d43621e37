// Lowers `filesystem.devices` to the nodes that the sandbox's /dev gets from the host's.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/file_policy.h"

namespace policyc {

bool is_device_grant(const PathRule& rule);

/// Sorted, with no repeats. A node that a deny covers is left out.
std::vector<std::string> lower_devices(const FilePolicy& policy);

}  // namespace policyc
