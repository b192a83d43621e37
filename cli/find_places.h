// Works out the workspace and the user's folders from the current folder and the environment.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/places.h"

namespace policyc {

/// `workspace` is the value of `--workspace`, or empty. Creates nothing.
Places find_places(const std::string& workspace);

/// The policy files in the workspace's ancestors, outermost first, but for those that another user may have left.
std::vector<std::string> find_outer_policies(const std::string& workspace);

std::string find_home();
std::string own_executable();
std::string current_folder();
/// `path` made absolute against the current folder, and otherwise left as it is.
std::string absolute_path(std::string_view path);

}  // namespace policyc
