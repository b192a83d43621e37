// Finds the registries that package managers use. The user's own settings and the project's are kept apart, since a
// project may come from a stranger: its files are only read, and no program of its choosing runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/places.h"

namespace policyc {

struct Registry {
  std::string host;    ///< A valid entry of `network.allow`, with its port. Nothing else of the URL is kept.
  std::string source;  ///< Safe to print.
};

/// Asks the programs of one preset's ecosystem, each for a bounded time, and reads their user-level settings.
std::vector<Registry> users_registries(std::string_view preset, const Places& places);

/// Those that the files at the workspace's top name.
std::vector<Registry> projects_registries(std::string_view preset, const Places& places);

}  // namespace policyc
