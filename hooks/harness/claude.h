// The adapter for Claude Code. SessionStart arranges that every shell starts again under `policyc exec`, so PreToolUse
// only decides, and Claude Code's own rules and prompts see the command as the model wrote it.
#pragma once

#include "hooks/harness/harness.h"

namespace policyc {

const Harness& claude_harness();

}  // namespace policyc
