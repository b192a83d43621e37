// Reads every layer of policy and merges them, leaving out the grants that are untrusted or locked.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/places.h"
#include "compiler/sources/foreign/agent_layer.h"
#include "compiler/sources/policy_chain.h"

namespace policyc {

struct LayerSources {
  std::string administrator_file{kAdministratorFile};  ///< Need not exist.
  std::string user_file;                               ///< Need not exist; empty for none.
  std::vector<std::string> outer_files;                ///< In the workspace's ancestors. They only tighten.
  std::vector<std::string> policy_files;               ///< Absolute.
  std::vector<Entry> flags;
  /// Whether the user has trusted the workspace's files with this digest. Asked only if they grant something.
  std::function<bool(const std::string& digest)> is_trusted;
  /// Whether `settings` hide a path. Asked only about a file that is not a valid policy.
  std::function<bool(const Settings& settings, const std::string& path)> is_hidden;
  AgentChoice agent;
  /// See `AgentLayerSources`.
  std::function<std::vector<std::string>(const std::string& file)> trusted_lines;
};

struct MergedLayers {
  Settings settings;                 ///< Not to be used if there are problems.
  std::vector<Problem> problems;     ///< Of every file.
  std::vector<Entry> untrusted;      ///< The workspace's grants that wait for `policyc trust`.
  std::vector<Entry> locked;         ///< Grants that the administrator forbids.
  std::optional<Origin> hosts_lock;  ///< Where the administrator locks `network.allow`, if anywhere.
  std::optional<PolicyChain> project;
  std::vector<UntrustedGrant> untrusted_of_agent;  ///< Without those that would change nothing.
  std::vector<Unenforced> unenforced;              ///< Of other tools' settings.
};

MergedLayers merge_layers(const FileView& files, const Places& places, const LayerSources& sources);

}  // namespace policyc
