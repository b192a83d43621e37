// Reading and writing whole files.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/unique_fd.h"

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

/// Opens `path` without following any symlink, so that what is opened is what was judged. Adds O_CLOEXEC.
UniqueFd open_without_links(int folder, const std::string& path, int flags, mode_t mode = 0);

Result<std::string> read_link_at(int folder, const std::string& path);

/// A path by which this process reaches exactly the file that `fd` is open on.
std::string path_through(int fd);
inline std::string path_through(const UniqueFd& fd) { return path_through(fd.get()); }

/// The read end and the write end. Throws.
std::pair<UniqueFd, UniqueFd> make_pipe();

/// Writes a value to an existing file of /proc or /sys. Throws.
void write_setting(const std::string& path, std::string_view value);

/// Writes "policyc: <message>" as a line on standard error.
void tell(std::string_view message);

}  // namespace policyc
