// Turns the paths that a call names into descriptors, so that the command cannot swap them after they are judged.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "runtime/supervisor/call.h"

namespace policyc {

/// A path as a call gives it, copied out of the caller's memory.
struct NamedPath {
  int folder;  ///< One of the caller's descriptors, or AT_FDCWD.
  std::string text;
  uint64_t resolve = 0;  ///< openat2's RESOLVE_ flags.
};

Result<NamedPath> read_path(const Call& call, int folder, uint64_t address);

/// A name in a folder. Whatever is at the name later, it is still that name that was judged.
struct PinnedEntry {
  UniqueFd parent;
  std::string name;  ///< One component; never "." or "..".
  std::string path;  ///< Clean and free of symlinks.
  bool trailing_slash = false;
  std::optional<struct stat> status;  ///< What was there, without following a link.

  /// The name with its slash, which the kernel takes as a demand for a folder.
  std::string spelled() const { return trailing_slash ? name + '/' : name; }
};

/// A file itself.
struct PinnedFile {
  UniqueFd handle;
  std::string path;  ///< As the kernel names it: a pipe is "pipe:[1]", and a removed name ends in " (deleted)".
  struct stat status {};
};

/// Resolves `path` as the caller would, without following the last component.
Result<PinnedEntry> pin_entry(const Call& call, const NamedPath& path);
/// The entry that the symlink at `link` names.
Result<PinnedEntry> pin_link_target(const Call& call, const PinnedEntry& link);

/// Resolves all of `path` as the caller would. An empty path stands for its folder descriptor.
Result<PinnedFile> pin_file(const Call& call, const NamedPath& path, bool follow_last);
Result<PinnedFile> pin_file(UniqueFd handle);

/// Whether the folder of /proc with this name is the supervisor's. True when in doubt.
bool is_supervisor_thread(std::string_view number);

/// Where `path` would lead, as text. It can be out of date, so it serves only to explain a failure.
std::string describe_path(const Call& call, const NamedPath& path);

}  // namespace policyc
