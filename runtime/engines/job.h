// What an engine is asked to run.
#pragma once

#include <string>
#include <vector>

#include "base/environment.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/plan.h"

namespace policyc {

struct Job {
  const Policy& policy;
  const Plan& plan;
  std::vector<std::string> argv;
  std::string working_folder;
  bool follows_approvals = false;
  std::string rootfs;  ///< Absolute. Empty for the host's system folders.
};

/// Makes the workspace's private and cache folders, and checks that nobody else could have prepared them. Call it
/// before lowering.
void prepare_private_folder(const Places& places);

/// The filtered environment, with the private temporary folder, the caches and the proxy in it. Seeds the caches.
Environment command_environment(const Job& job, uint16_t proxy_port);

}  // namespace policyc
