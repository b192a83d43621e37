// Reads Claude Code's settings, and sandbox-runtime's, which are the `sandbox` section of those on its own.
#pragma once

#include "compiler/sources/foreign/translation.h"

namespace policyc {

ForeignFile read_claude_settings(const Node& root, const ForeignContext& context);
ForeignFile read_sandbox_runtime_settings(const Node& root, const ForeignContext& context);

}  // namespace policyc
