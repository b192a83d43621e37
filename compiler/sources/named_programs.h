// Finds the programs that an agent's settings have it run outside the sandbox: hooks, helpers and MCP servers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/places.h"
#include "compiler/sources/protected_list.h"
#include "compiler/sources/settings_commands.h"

namespace policyc {

/// Parses each settings file once, however many projects it is asked about for.
class NamedPrograms {
 public:
  NamedPrograms(const ProgramSyntax& syntax, const Places& places, const FileView& files)
      : syntax_(syntax), places_(places), files_(files) {}

  /// The absolute paths, present or not, that the settings file `path` names as a command or as an interpreter's
  /// script, when the agent works in `project`. A command with no slash is looked for on the PATH. Folders, and the
  /// files that a program merely works on, are left out. A file that cannot be read or parsed gives what can still be
  /// made out.
  std::vector<std::string> find(const std::string& path, const std::string& project);

 private:
  const ProgramSyntax& syntax_;
  const Places& places_;
  const FileView& files_;
  std::map<std::string, std::vector<SettingsCommand>> commands_;
};

}  // namespace policyc
