// Builds the bundle in memory, in the keeper's mount namespace. The file rules are mounts of the host's kernel before
// the runtime starts, so they hold whatever the runtime, or gVisor's kernel, goes on to do.
#pragma once

#include <string>
#include <vector>

#include "compiler/targets/oci_root.h"
#include "runtime/engines/job.h"
#include "runtime/oci/runtimes.h"
#include "runtime/sandbox/namespaces.h"

namespace policyc {

/// Also holds the runtime's state. It is on the keeper's own /dev, and goes with its mount namespace.
inline constexpr const char* kOciBundle = "/dev/.bundle";

/// Applies the plan's mounts, copies what `root` shows of them into the bundle, and writes its configuration.
void build_oci_bundle(const Job& job, const OciRuntime& runtime, const OciRoot& root, const IdMaps& ids,
                      const std::vector<std::string>& guest_arguments);

}  // namespace policyc
