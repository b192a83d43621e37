// Decides whether an earlier set-up still stands.
#pragma once

#include <string>

#include "cli/load_policy.h"
#include "state/task_record.h"

namespace policyc {

/// Needs `task.setup`. Throws if an input cannot be read.
SetupDigests setup_digests(const RunOptions& options, const Places& places, const MergedLayers& layers);

/// Why the set-up has to run; empty if it need not.
std::string why_set_up(const SetupState& state, const SetupDigests& now);

}  // namespace policyc
