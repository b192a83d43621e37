// `compile` for the targets that are another tool's settings.
#pragma once

#include "cli/options.h"
#include "compiler/targets/export/export.h"

namespace policyc {

/// Prints or saves the settings, and lists the losses on standard error. Throws rather than overwrite what a person
/// wrote.
void compile_export(ExportTarget target, const CompileOptions& options);

}  // namespace policyc
