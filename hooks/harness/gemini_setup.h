// Gives Gemini CLI an extension with the hook and a policy file for the wrapper, takes them out, and finds the settings
// that would defeat them. Hooks in settings.json would not do: Gemini skips them all in a folder that is not trusted.
#pragma once

#include <vector>

#include "hooks/harness/harness.h"

namespace policyc {

std::vector<FileChange> install_gemini(const InstallContext& context);
std::vector<FileChange> uninstall_gemini(const InstallContext& context);
HookStatus diagnose_gemini(const InstallContext& context);

}  // namespace policyc
