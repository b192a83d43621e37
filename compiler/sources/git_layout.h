// Where a work tree keeps its repository, when that is not simply a `.git` folder.
#pragma once

#include <optional>
#include <string>

#include "base/file_view.h"

namespace policyc {

/// The path that a `.git` file names, made absolute. Its symlinks have not been followed.
std::optional<std::string> read_git_file(const FileView& files, const std::string& work_tree);

/// The same for the `commondir` file of a linked worktree's own git folder.
std::optional<std::string> read_common_folder(const FileView& files, const std::string& git_folder);

/// The git folder outside `workspace` that a linked worktree or a submodule checkout commits to, free of symlinks.
/// That folder must name the workspace in return, so a `.git` file from an archive or a command grants nothing.
std::optional<std::string> shared_git_folder(const std::string& workspace, const FileView& files);

}  // namespace policyc
