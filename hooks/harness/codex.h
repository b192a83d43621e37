// The adapter for Codex. Its hook can only rewrite or deny a command, so prompts come from rules on what it is
// rewritten to: `exec` is allowed, while `ask` and `escalate` prompt.
#pragma once

#include "hooks/harness/harness.h"

namespace policyc {

extern const Harness kCodexHarness;

}  // namespace policyc
