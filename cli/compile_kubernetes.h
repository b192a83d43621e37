// `policyc compile --target kubernetes`.
#pragma once

#include "cli/options.h"
#include "compiler/targets/kubernetes.h"

namespace policyc {

int compile_kubernetes(const CompileOptions& options, const KubernetesJob& job);

}  // namespace policyc
