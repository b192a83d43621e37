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

/// Whether git heeds `extensions.objectFormat` depends on its version and on other keys. So where a config names a
/// hash, this reads the index both ways.
inline std::vector<std::string> read_gitlinks_of_any_hash(const FileView& files, const std::string& git_folder,
                                                          bool names_hash) {
  std::vector<std::string> links = read_gitlinks(files, git_folder, GitHash::kSha1);
  if (!names_hash) return links;
  for (std::string& link : read_gitlinks(files, git_folder, GitHash::kSha256)) links.push_back(std::move(link));
  return links;
}

}  // namespace policyc
