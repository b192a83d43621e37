// `policyc allow --save`: adds a host to a policy file, and leaves the rest of the file as it is.
#pragma once

#include <string>

#include "compiler/policy/places.h"

namespace policyc {

/// To the project's policy, or else the user's. The project's ends up trusted only if it had no grant waiting for
/// trust. Returns lines that say what was done. Throws if it changed nothing that it should have.
std::string save_allowed_host(const Places& places, bool to_project, const std::string& host);

}  // namespace policyc
