// Finds the workspace, reads every layer and compiles the policy that a subcommand works with.
#pragma once

#include "cli/options.h"
#include "compiler/policy/policy.h"
#include "compiler/sources/layers.h"

namespace policyc {

struct LoadedSettings {
  Places places;
  Settings settings;
  std::vector<std::string> notices;  ///< What was ignored and why. Each is safe to print, and may have several lines.
  std::optional<std::string> approvals_barred;  ///< Why `policyc allow` has no effect here, if it has none.
};

/// Throws on an invalid policy. Prints and creates nothing.
LoadedSettings load_settings(const PolicyOptions& options);

/// Names ignored grants on standard error. Throws on an invalid policy. Creates nothing but memos.
Policy load_policy(const PolicyOptions& options);
/// The same, from settings that are loaded already.
Policy compile_policy(LoadedSettings loaded);

/// A warning for a workspace that takes in the whole home folder.
std::optional<std::string> writable_home_notice(const LoadedSettings& loaded);

/// The view to build a file policy with. It lasts as long as the process.
const FileView& workspace_view(const Places& places);

/// The steps of `load_policy`, for the subcommands that look at the files themselves.
MergedLayers load_layers(const PolicyOptions& options, const Places& places);
AgentChoice agent_choice(const PolicyOptions& options, const Places& places);
void require_valid(const MergedLayers& layers);
void tell_ignored_grants(const MergedLayers& layers, const Places& places);

}  // namespace policyc
