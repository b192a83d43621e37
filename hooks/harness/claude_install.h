// Puts the hook in Claude Code's user settings, takes it out, and finds the settings that would switch it off.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "hooks/harness/harness.h"

namespace policyc {

std::string claude_config_folder(const std::string& home, const Environment& environment);

std::vector<FileChange> install_claude(const InstallContext& context);
std::vector<FileChange> uninstall_claude(const InstallContext& context);
HookStatus diagnose_claude(const InstallContext& context, const FileView& files);

}  // namespace policyc
