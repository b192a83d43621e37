// The `container` and `gvisor` engines: one OCI bundle, run by runc or runsc.
#pragma once

#include <string>
#include <vector>

#include "runtime/engines/host_probe.h"
#include "runtime/engines/job.h"
#include "runtime/report/report.h"

namespace policyc {

/// Each returns the command's wait status, once nothing of the workload is left. Throws if the engine cannot run.
int launch_container(const Job& job, Report& report);
int launch_gvisor(const Job& job, Report& report);

/// What the engine needs of this host.
std::vector<HostCheck> check_container();
std::vector<HostCheck> check_gvisor();

/// `policyc guest oci ARGUMENT...`
[[noreturn]] void run_oci_guest(const std::vector<std::string>& arguments);

}  // namespace policyc
