// Finds the programs that an agent's settings have it run outside the sandbox: hooks, helpers and MCP servers.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/places.h"
#include "compiler/sources/protected_list.h"

namespace policyc {

/// The absolute paths, present or not, that the settings file `path` names as a command or as an interpreter's script,
/// when the agent works in `project`. A command with no slash is looked for on the PATH. Folders, and the files that a
/// program merely works on, are left out. A file that cannot be read or parsed gives what can still be made out.
std::vector<std::string> find_named_programs(const std::string& path, const std::string& project,
                                             const ProgramSyntax& syntax, const Places& places, const FileView& files);

}  // namespace policyc
