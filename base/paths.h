// Paths as text. Nothing here touches the disk. A "clean" path is absolute and has no ".", ".." or spare slash.
#pragma once

#include <string>
#include <string_view>

namespace policyc {

/// `path` if it is absolute, else `folder`/`path`.
std::string join_path(std::string_view folder, std::string_view path);

/// Makes an absolute path clean. ".." is taken by spelling, which is right only where no symlink comes before it.
std::string clean_path(std::string_view path);

/// The folder that holds a clean path. That of "/" is "/".
std::string_view parent_of(std::string_view path);
std::string_view name_of(std::string_view path);

/// Whether the clean `path` is `folder` or lies beneath it.
bool is_within(std::string_view path, std::string_view folder);

/// What follows `folder` in `path`, with no leading slash. Needs `is_within(path, folder)`.
std::string_view relative_to(std::string_view path, std::string_view folder);

}  // namespace policyc
