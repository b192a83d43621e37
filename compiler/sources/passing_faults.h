// What is absent or unreadable holds nothing to protect. What could not be read just now may hold anything.
#pragma once

#include <string_view>

namespace policyc {

/// Throws if `error`, from a look at `path`, says nothing about what is there. Does nothing for 0.
void refuse_passing_fault(int error, std::string_view path);

}  // namespace policyc
