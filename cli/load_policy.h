// Finds the workspace, reads every layer and compiles the policy that a subcommand works with.
#pragma once

#include "cli/options.h"
#include "compiler/policy/policy.h"
#include "compiler/sources/layers.h"

namespace policyc {

/// Names ignored grants on standard error. Throws on an invalid policy. Creates nothing.
Policy load_policy(const PolicyOptions& options);

/// The steps of `load_policy`, for the subcommands that look at the files themselves.
MergedLayers load_layers(const PolicyOptions& options, const Places& places);
void require_valid(const MergedLayers& layers);
void tell_ignored_grants(const MergedLayers& layers, const Places& places);

}  // namespace policyc
