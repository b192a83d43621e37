// Files in policyc's own folders, where only damage can have put anything else at their names.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace policyc {

/// Opens or creates a regular file, in place of a link, a FIFO or an empty folder. It never waits, and follows no link.
/// None, with errno set, on failure.
UniqueFd open_own_file(const std::string& path, int flags, mode_t mode = 0600);

/// Whether `file`, which may be a folder, is open and belongs to this user.
bool belongs_to_this_user(const UniqueFd& file);

/// As `write_file_atomically`, for a private file, which also takes the place of an empty folder.
void write_own_file(const std::string& path, std::string_view content);

/// As `fail_to`, and says to remove `path` if it is not a regular file.
[[noreturn]] void fail_on_own_file(std::string_view verb, const std::string& path, int code = errno);

}  // namespace policyc
