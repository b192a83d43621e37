// The lowest layer: compiler/data/defaults.toml, fitted to where this user's tools keep their credentials.
#pragma once

#include <vector>

#include "compiler/policy/places.h"
#include "compiler/sources/keys.h"

namespace policyc {

/// A store that a variable such as CODEX_HOME moves is hidden both there and in its usual place.
std::vector<Entry> default_entries(const Places& places);

}  // namespace policyc
