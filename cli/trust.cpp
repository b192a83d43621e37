// `policyc trust`: accepts the grants of the workspace's policy and agent settings as they are now, and shows them.
#include "state/trust.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "state/trusted_settings.h"

namespace policyc {
namespace {

/// Those of every agent, unless one is named. Broken settings of one must not keep the rest from being trusted.
std::vector<WorkspaceAgentFile> agent_files_to_trust(const PolicyOptions& options, const Places& places) {
  std::vector<WorkspaceAgentFile> files;
  for (const std::string_view agent : kAgentsWithSettings) {
    if (!options.agent.empty() && options.agent != agent) continue;
    PolicyOptions for_agent = options;
    for_agent.agent = agent;
    AgentLayer layer = read_agent_layer(
        disk(), places,
        {agent_choice(for_agent, places), [](const std::string& /*file*/) { return std::vector<std::string>(); },
         [](const std::string& /*path*/) { return false; }});
    for (WorkspaceAgentFile& file : layer.workspace_files) {
      const auto problem = std::ranges::find(layer.problems, file.path, &Problem::file);
      if (problem == layer.problems.end()) {
        files.push_back(std::move(file));
      } else {
        tell(cat("not trusted: ", problem->str()));
      }
    }
  }
  return files;
}

std::string describe_trusted_grants(const std::vector<Entry>& entries) {
  std::string grants;
  for (const Entry& entry : entries) {
    const bool only_lifts_own = entry.rule.origin.layer == Layer::kAgent && lifts_restriction(entry);
    if (!entry.widens()) continue;
    grants += cat("  ", entry.str(), only_lifts_own ? ", over the agent's other settings" : "", "  (",
                  entry.rule.origin.str(), ")\n");
  }
  return grants;
}

}  // namespace

int trust_command(const TrustOptions& options) {
  const Places places = find_places(options.policy.workspace);
  const TrustRecord record(places.state, places.workspace);
  const TrustedSettings settings(places.state, places.workspace);
  const std::string workspace = printable(places.workspace);
  if (options.revoke) {
    const bool had_settings = settings.revoke();
    const bool had_any = record.revoke() || had_settings;
    print(cat("The policy of ", workspace, had_any ? " is no longer trusted.\n" : " was not trusted.\n"));
    return 0;
  }

  MergedLayers layers = load_layers(options.policy, places);
  require_valid(layers);
  const std::vector<WorkspaceAgentFile> agent_files = agent_files_to_trust(options.policy, places);
  if (!layers.project && agent_files.empty()) {
    throw Error(cat("nothing to trust: ", workspace, " has no policyc.toml, policyc.json or agent settings"));
  }

  std::string files;
  std::string grants;
  if (layers.project) {
    record.grant(layers.project->digest);
    files = "Trusted, until one of these files changes:\n";
    for (const std::string& file : layers.project->files) files += cat("  ", printable(file), '\n');
    grants = describe_trusted_grants(layers.project->entries);
  }
  if (!agent_files.empty()) files += "Trusted in what they grant now, until one of their restrictions is removed:\n";
  for (const WorkspaceAgentFile& file : agent_files) {
    settings.grant(file.path, trust_lines(file.entries));
    files += cat("  ", printable(file.path), '\n');
    grants += describe_trusted_grants(file.entries);
  }
  print(cat(files, grants.empty() ? "No grants.\n" : "Grants:\n", grants, "To undo it: policyc trust --revoke\n"));
  layers.untrusted.clear();
  layers.untrusted_of_agent.clear();
  tell_ignored_grants(layers, places);
  return 0;
}

}  // namespace policyc
