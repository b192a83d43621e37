// Writes a policy as Kubernetes manifests: a restricted Job, its policy and its NetworkPolicy. The text depends on
// nothing of this machine, and holds no credential's value.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/places.h"
#include "compiler/sources/keys.h"

namespace policyc {

/// Each is named after its flag, and is empty if that was left out.
struct KubernetesJob {
  std::string name;
  std::string name_space;
  std::string image;
  std::string runtime_class;
  std::string runtime_handler;  ///< If set, the RuntimeClass itself is written too.
  bool pod_only = false;        ///< The command runs without `policyc run`, which gVisor cannot host.
  std::vector<std::string> command;
};

struct KubernetesManifests {
  std::string yaml;
  std::vector<std::string> notices;  ///< Safe to print. The YAML opens with them too, as comments.
};

/// `written` is as for `export_policy`. Throws if a restriction would be lost.
KubernetesManifests kubernetes_manifests(const KubernetesJob& job, const Settings& settings, const Places& places,
                                         const std::vector<Entry>& written);

}  // namespace policyc
