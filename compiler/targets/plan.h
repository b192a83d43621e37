// A policy lowered for one machine: what the runtime asks of the kernel, as plain values.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/host_facts.h"
#include "compiler/targets/landlock.h"
#include "compiler/targets/mounts.h"
#include "compiler/targets/seccomp.h"

namespace policyc {

struct Plan {
  HostFacts host;
  MountPlan mounts;
  LandlockPlan landlock;
  SeccompPlan seccomp;
};

Plan lower(const Policy& policy, const HostFacts& host, const FileView& files, const SeccompOptions& options = {});

/// For `compile --target plan` and `--target landlock`.
std::string plan_json(const Policy& policy, const Plan& plan);
std::string landlock_json(const LandlockPlan& plan);

}  // namespace policyc
