// Puts integrations/codex/ into Codex's home folder, takes it out again, and says whether it is in force.
#pragma once

#include "hooks/harness/harness.h"

namespace policyc {

/// Also records trust in our hooks, since Codex silently skips a hook that has none.
std::vector<FileChange> install_codex(const InstallContext& context);
std::vector<FileChange> uninstall_codex(const InstallContext& context);
HookStatus diagnose_codex(const InstallContext& context);

/// The settings of Codex's that switch hooks off, or that keep `exec` inside its sandbox.
std::vector<HookFinding> hindering_codex_settings(const std::string& codex_home, const std::string& folder);

}  // namespace policyc
