// Gives the `filesystem` settings their meaning on this disk, and adds the paths that are always protected.
#pragma once

#include "base/file_view.h"
#include "compiler/policy/file_policy.h"
#include "compiler/policy/settings.h"

namespace policyc {

FilePolicy build_file_policy(const Settings& settings, const Places& places, const FileView& files);

}  // namespace policyc
