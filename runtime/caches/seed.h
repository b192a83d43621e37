// Fills a private cache from the user's. Commands have been at the private one, so no link in it is followed, and
// their environment chooses the user's, so nothing is listed or copied that the policy hides.
#pragma once

#include <string>

#include "compiler/policy/policy.h"
#include "runtime/caches/tools.h"

namespace policyc {

/// Makes `relative` in the folder `cache` mirror `source`, which is free of links. What is there already stays, unless
/// it is an older copy. Whatever fails is left out, for the tool to fetch. `project` holds the seed's project file.
void seed_cache(const FilePolicy& policy, const CacheSeed& seed, const std::string& source, int cache,
                const std::string& relative, const std::string& project);

}  // namespace policyc
