// `policyc guest`: the init of a container or virtual machine. Only the engines start it, so no help lists it.
#pragma once

#include <string>
#include <vector>

namespace policyc {

/// `words` start with "guest".
[[noreturn]] void guest_command(const std::vector<std::string>& words);

}  // namespace policyc
