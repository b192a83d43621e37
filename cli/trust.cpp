// `policyc trust`: accepts the grants of the workspace's policy as it is now, and shows them.
#include "state/trust.h"

#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"

namespace policyc {

int trust_command(const TrustOptions& options) {
  const Places places = find_places(options.policy.workspace);
  const TrustRecord record(places.state, places.workspace);
  const std::string workspace = printable(places.workspace);
  if (options.revoke) {
    print(cat("The policy of ", workspace, record.revoke() ? " is no longer trusted.\n" : " was not trusted.\n"));
    return 0;
  }

  MergedLayers layers = load_layers(options.policy, places);
  require_valid(layers);
  if (!layers.project) throw Error(cat("nothing to trust: ", workspace, " has no policyc.toml or policyc.json"));
  record.grant(layers.project->digest);

  std::string files;
  for (const std::string& file : layers.project->files) files += cat("  ", printable(file), '\n');
  std::string grants;
  for (const Entry& entry : layers.project->entries) {
    if (entry.widens()) grants += cat("  ", entry.str(), "  (", entry.rule.origin.str(), ")\n");
  }
  print(cat("Trusted, until one of these files changes:\n", files, grants.empty() ? "No grants.\n" : "Grants:\n",
            grants, "To undo it: policyc trust --revoke\n"));
  layers.untrusted.clear();
  tell_ignored_grants(layers, places);
  return 0;
}

}  // namespace policyc
