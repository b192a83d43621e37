// Gives the `filesystem` settings their meaning on this disk, and adds the paths that are always protected.
#pragma once

#include "base/file_view.h"
#include "compiler/policy/file_policy.h"
#include "compiler/policy/settings.h"

namespace policyc {

/// The policy goes on asking `files` who made the entries of /tmp, so that must outlast it.
FilePolicy build_file_policy(const Settings& settings, const Places& places, const FileView& files);

/// Right for `read` only, and much quicker to make: it searches no folder, so it does not know that a link which a
/// wildcard matches also hides its target.
FilePolicy build_hidden_policy(const Settings& settings, const Places& places, const FileView& files);

}  // namespace policyc
