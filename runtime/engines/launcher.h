// The process that stays outside the sandbox. It stands in for the command towards whoever started policyc, runs the
// proxy, and collects the denials.
#pragma once

#include "runtime/engines/job.h"
#include "runtime/report/report.h"
#include "runtime/sandbox/namespaces.h"

namespace policyc {

/// Throws, adding what the kernel lacks, in case that is why the sandbox could not be set up.
[[noreturn]] void refuse_to_run(const std::string& reason);

/// Runs the job, on the `supervisor` engine if `namespaces` is null. Returns the command's wait status, once no process
/// of the sandbox is left. Throws if the sandbox cannot be set up, and then nothing has run. Signals stay blocked
/// afterwards.
int launch(Namespaces* namespaces, const Job& job, Report& report);

}  // namespace policyc
