// Takes a file out of git's way without losing it.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace policyc {

inline constexpr std::string_view kRefusedSuffix = ".refused";

/// Renames the entry `name` of `folder` to a free name that ends in `kRefusedSuffix`, and returns that. A link becomes
/// a text file that names its target, since under any name a branch of that name would write through it.
Result<std::string> set_aside_entry(int folder, const std::string& name);

}  // namespace policyc
