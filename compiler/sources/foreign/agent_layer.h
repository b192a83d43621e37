// Reads all of an agent's own settings, by that agent's precedence, into one layer of policy.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/sources/foreign/agent_files.h"

namespace policyc {

struct AgentLayerSources {
  AgentChoice agent;
  /// The `trust_lines` that a file of the workspace had when it was trusted. Asked only if it grants something.
  std::function<std::vector<std::string>(const std::string& file)> trusted_lines;
  /// Whether an error may show a file's text. Settings can hold keys, and errors reach the agent.
  std::function<bool(const std::string& path)> may_quote;
};

struct WorkspaceAgentFile {
  std::string path;
  std::vector<Entry> entries;
};

struct UntrustedGrant {
  Entry entry;
  bool is_routine;  ///< It is in a file that the agent itself keeps adding to.
};

struct AgentLayer {
  std::vector<Entry> entries;
  std::vector<Entry> managed;  ///< Restrictions that no layer lifts.
  std::vector<UntrustedGrant> untrusted;
  std::vector<WorkspaceAgentFile> workspace_files;
  std::vector<std::string> files;
  std::vector<Problem> problems;
  std::vector<Unenforced> unenforced;
};

AgentLayer read_agent_layer(const FileView& files, const Places& places, const AgentLayerSources& sources);

/// What trusting a file records. Agents rewrite their settings all the time, so each grant is trusted on its own, for
/// as long as every restriction that stood beside it is still there.
std::vector<std::string> trust_lines(const std::vector<Entry>& entries);

/// Whether an entry only switches off a restriction, which another tool's file may do to that tool's files alone.
bool lifts_restriction(const Entry& entry);

}  // namespace policyc
