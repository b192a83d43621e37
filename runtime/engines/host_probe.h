// Finds out what this kernel offers, and says what to do about what it lacks.
#pragma once

#include <string>
#include <vector>

#include "compiler/targets/host_facts.h"

namespace policyc {

/// Costs one system call.
HostFacts host_facts();

bool inside_a_sandbox();

/// Where devices and terminals are mounted besides /dev, as in a chroot. Without mounts of its own, a sandbox hides
/// these.
std::vector<std::string> other_device_folders();

struct HostCheck {
  std::string feature;
  std::string problem;  ///< Empty when the feature works.
  std::string fix;
};

/// Tries each kernel feature that the `full` engine needs, for real, in child processes. It takes milliseconds, so a
/// run asks only after it has failed to start.
std::vector<HostCheck> check_host();

}  // namespace policyc
