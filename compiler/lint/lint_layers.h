// Lints all the policy files that apply in a workspace, together.
#pragma once

#include "compiler/lint/lint.h"
#include "compiler/sources/layers.h"

namespace policyc {

/// Grants that wait for trust are judged as if they had it.
LintReport lint_layers(const FileView& files, const Places& places, const MergedLayers& layers);

}  // namespace policyc
