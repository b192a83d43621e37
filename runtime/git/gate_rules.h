// What may be done to git's `.git`, `commondir` and config files, for a system call and for a VM's changes alike.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/policy/policy.h"

namespace policyc {

/// All that git ever writes in a worktree's `commondir`.
inline constexpr std::string_view kCommonDirText = "../..\n";
inline constexpr std::string_view kPointerObjection =
    "a .git file can only be made, and only name a submodule's or a worktree's git folder";

/// Whether `path` enters a folder only to leave it by "..". That folder could be swapped for a link.
bool takes_detour(std::string_view path);

/// Whether `folder` is one that a repository keeps for a submodule or a linked worktree.
bool is_kept_git_folder(std::string_view folder);

/// Whether `kCommonDirText` at `path` leads to a config that is protected.
bool may_make_common_dir(const Policy& policy, const std::string& path);

struct VettedPointer {
  bool is_unchanged = false;        ///< The file names that folder already, perhaps in other words.
  std::optional<std::string> text;  ///< What to make it with. Without this or the above, it is refused.
};

/// For `text` that is meant for the `.git` file at `path`.
VettedPointer vet_git_pointer(const Policy& policy, const std::string& path, std::string_view text, bool exists);

/// For a regular file. `content` matters only for a config, and is absent if that could not be read.
bool may_remove_git_file(const Policy& policy, const std::string& path, const std::optional<std::string>& content);

}  // namespace policyc
