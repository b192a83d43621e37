// Each workspace has a cache folder and a temporary folder, named for a digest of its path. A label beside each, which
// no command can change, says whose it is and when it was last used, so that it can go once the workspace has.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/places.h"

namespace policyc {

inline constexpr std::string_view kWorkspaceLabelSuffix = ".workspace";

/// The entries of `holder` that belong to the workspace called `id`, or with `all` to any workspace. Sorted.
std::vector<std::string> workspace_entries(const std::string& holder, std::string_view id, bool all);

/// Marks this workspace's folders as in use, for as long as this process lasts. At its first run of a day, also removes
/// those of a few workspaces that no longer exist, have no run, and have started none for a week. What the user decided
/// about those stays. Best effort.
void keep_workspace_folders(const Places& places);

}  // namespace policyc
