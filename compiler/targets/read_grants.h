// Hides paths with Landlock alone, for an engine that has no mounts: reading is granted on all that is around them.
#pragma once

#include <vector>

#include "compiler/targets/landlock.h"

namespace policyc {

/// A folder that leads to a hidden path gets no grant, so listing it, and reading what is new in it, is left to the
/// supervisor. Nothing in /dev is granted.
std::vector<LandlockGrant> grants_around_hidden_paths(const FilePolicy& policy, const FileView& files);

/// Whether commands can add files to such a folder, so that every read has to go to the supervisor.
bool hides_within_writable(const FilePolicy& policy, const MountPlan& mounts);

}  // namespace policyc
