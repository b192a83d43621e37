#include "cli/compile_kubernetes.h"

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "compiler/targets/export/export.h"

namespace policyc {

int compile_kubernetes(const CompileOptions& options, const KubernetesJob& job) {
  if (!options.architecture.empty()) throw Error("--arch has no meaning for the target kubernetes");
  Places places = find_places(options.policy.workspace);
  if (const std::string own = join_path(places.config, "policy.toml"); disk().type_of(own)) {
    tell(cat("left out your own policy, ", printable(own), "; to include it, pass it with --policy"));
  }
  // It is never read, since once merged it could have displaced a limit of the project's.
  places.config = "/dev/null";
  const MergedLayers layers = load_layers(options.policy, places);
  require_valid(layers);
  tell_ignored_grants(layers, places);
  for (const Unenforced& setting : layers.unenforced) {
    tell(cat(setting.origin.str(), ": ", setting.key, " is not enforced: ", setting.reason));
  }
  const KubernetesManifests manifests =
      kubernetes_manifests(job, layers.settings, places, written_entries(layers.settings, places, disk()));
  if (options.output_file.empty()) {
    print(manifests.yaml);
  } else {
    write_file_atomically(options.output_file, manifests.yaml);
  }
  for (const std::string& notice : manifests.notices) tell(notice);
  return 0;
}

}  // namespace policyc
