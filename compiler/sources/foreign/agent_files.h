// Where each agent keeps its own settings.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_view.h"
#include "compiler/sources/foreign/formats.h"

namespace policyc {

inline constexpr std::string_view kAgentsWithSettings[] = {"claude", "codex"};

struct AgentChoice {
  std::string name;                    ///< Empty, or one with no settings of its own, gives no files.
  std::string start;                   ///< Where it started. Absolute; empty for the workspace.
  std::string system_folder = "/etc";  ///< What holds the managed settings.
};

struct AgentFile {
  enum class Scope : uint8_t {
    kUser,
    kProject,  ///< It may have come with the repository.
    kLocal,    ///< The same, and the agent adds to it whenever a person answers "always".
    kManaged,
  };

  std::string path;  ///< Need not exist.
  ForeignFormat format;
  Scope scope;
  std::string root;  ///< See `ForeignContext`.

  bool needs_trust() const { return scope == Scope::kProject || scope == Scope::kLocal; }
};

/// From the lowest precedence to the highest.
std::vector<AgentFile> find_agent_files(const FileView& files, const Places& places, const AgentChoice& agent);

}  // namespace policyc
