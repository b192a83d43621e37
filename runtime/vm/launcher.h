// The `microvm` and `firecracker` engines: one virtual machine a workload, run by QEMU or Firecracker.
#pragma once

#include <string>
#include <vector>

#include "runtime/engines/host_probe.h"
#include "runtime/engines/job.h"
#include "runtime/report/report.h"

namespace policyc {

/// Each returns the command's wait status, once nothing of the workload is left. Throws if the engine cannot run.
int launch_microvm(const Job& job, Report& report);
int launch_firecracker(const Job& job, Report& report);

/// What the engine needs of this host.
std::vector<HostCheck> check_microvm();
std::vector<HostCheck> check_firecracker();

/// `policyc guest vm ARGUMENT...`
[[noreturn]] void run_vm_guest(const std::vector<std::string>& arguments);

}  // namespace policyc
