// The adapter for Gemini CLI. docs/gemini.md has the contract that it rests on.
#pragma once

#include "hooks/harness/harness.h"

namespace policyc {

extern const Harness kGeminiHarness;

}  // namespace policyc
