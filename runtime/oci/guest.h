// What the launcher tells the container's init, beyond the job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/targets/plan.h"
#include "runtime/oci/runtimes.h"

namespace policyc {

inline constexpr const char* kOciInitProgram = "/.policyc/init";
inline constexpr const char* kOciScratchFolder = "/.policyc/run";
/// Under gVisor, /etc/ld.so.preload leads here. The init makes it if it is needed.
inline constexpr const char* kOciPreloadList = "/.policyc/run/ld.so.preload";

/// stat_shim.c as a shared object. Defined in a source file that the build generates.
std::string_view stat_shim_bytes();

/// For `run_oci_guest`. `cgroups` descriptors follow the link's, each for joining one.
std::vector<std::string> oci_guest_arguments(const OciRuntime& runtime, size_t cgroups,
                                             std::optional<uint64_t> thread_ceiling);

/// For `GuestSetup::extra` under runc: the Landlock rules, which close the host's sockets and FIFOs in the mounts.
std::string oci_guest_rules(const Plan& plan);

}  // namespace policyc
