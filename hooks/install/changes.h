// Shows and makes an installer's changes to the user's files.
#pragma once

#include <string>
#include <vector>

#include "hooks/harness/harness.h"

namespace policyc {

/// Those that would make a difference.
std::vector<FileChange> pending_changes(std::vector<FileChange> changes);

/// The file's name, then the lines that go and come. Safe to print.
std::string describe_change(const FileChange& change);

/// Writes atomically, through a symlink to the file that it stands for, as dotfile managers expect.
void apply_change(const FileChange& change);

}  // namespace policyc
