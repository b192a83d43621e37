// What mounts cannot keep a command from making, and git would act on. It is renamed to NAME.refused, with a notice.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/policy/file_policy.h"

namespace policyc {

/// With a HEAD, `folder` could pass for a bare repository. False if one is still there.
bool set_aside_stray_head(const std::string& folder);

/// Git writes through a link in its folder. `started` is a time from `file_clock_now`.
void set_aside_new_links(const FilePolicy& policy, const std::string& git_folder, int64_t started);

}  // namespace policyc
