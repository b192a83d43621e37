// Finds the repositories that git's index links to. `git status` enters each of them and obeys its config.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file_view.h"

namespace policyc {

/// The size in bytes of a repository's object names.
enum class GitHash : uint8_t { kSha1 = 20, kSha256 = 32 };

inline constexpr size_t kMaxGitIndexBytes = size_t{512} << 20;

/// The paths of the gitlinks in `git_folder`/index, relative to the work tree. Reads versions 2 to 4, split or whole.
/// An absent index has none, and a damaged one has those that come before the damage. Throws past the size limit.
std::vector<std::string> read_gitlinks(const FileView& files, const std::string& git_folder, GitHash hash);

}  // namespace policyc
