// Covers hidden paths with read-only stand-ins that nobody may open, and points name lookups at the DNS stub.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/targets/mounts.h"

namespace policyc {

/// `workshop` is an empty tmpfs that the command cannot reach. The stand-ins belong to `owner`, if given.
void apply_masks(const std::vector<Mask>& masks, const UniqueFd& workshop, std::optional<uid_t> owner);

}  // namespace policyc
