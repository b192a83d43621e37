// One policy file judged by itself, as CI must: on the built-in defaults, with all its grants and with no other layer.
#pragma once

#include <functional>
#include <string>

#include "compiler/sources/policy_chain.h"

namespace policyc {

struct LonePolicy {
  PolicyChain chain;
  Settings settings;  ///< Not to be used if the chain has problems.
};

/// For `ChainOptions::may_quote`. In CI the file at `path` may be a stranger's, and may be a link. It must not get
/// files from beyond its folder copied into the log.
std::function<bool(const std::string&)> lies_beside(const FileView& files, const std::string& path);

/// `path` is absolute, and may be another tool's settings. `is_shown` is as in `LintOptions`.
LonePolicy read_lone_policy(const FileView& files, const std::string& path, const Places& places,
                            bool administrator = false, bool is_shown = false);

/// The project that a file is for, if its place says so, as that of `policyc.toml` or `.claude/settings.json` does.
/// Otherwise empty.
std::string project_of_policy(const FileView& files, const std::string& path, const std::string& home);

/// Fills in each of policyc's own folders that is not set.
Places with_usual_folders(Places places);

}  // namespace policyc
