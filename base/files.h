// Reading and writing whole files.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/error.h"

namespace policyc {

/// Reads to the end. EFBIG as soon as there are more than `limit` bytes.
Result<std::string> read_all(int fd, size_t limit);

/// Reads a regular file, and never waits on anything else: a folder gives EISDIR, a FIFO or device EINVAL.
Result<std::string> read_file(const std::string& path, size_t limit);

/// False, with errno set, unless every byte was written.
bool write_all(int fd, std::string_view data);

/// Replaces `path` in one step, so that a reader or a crash finds the old content or the new. An existing file keeps
/// its mode. A symlink at `path` is replaced, not followed. Throws.
void write_file_atomically(const std::string& path, std::string_view content, mode_t mode = 0644);

/// Creates `path` and its missing parents. Throws.
void make_folders(const std::string& path, mode_t mode = 0700);

/// Writes "policyc: <message>" as a line on standard error.
void tell(std::string_view message);

}  // namespace policyc
