// Gives a mount something to stand on where a protected path is absent.
//
// Removing a mount point drops its mounts in every namespace. So each run keeps a shared lock on each placeholder that
// it uses, and one is removed only under an exclusive lock. A journal lists them, so that any run can clear up after a
// crash.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/targets/mounts.h"
#include "runtime/sandbox/placeholder_journal.h"

namespace policyc {

/// Lives in the launcher, from before the mounts are made until no command is left.
class Placeholders {
 public:
  /// Throws if a path can be neither found nor made.
  Placeholders(const MountPlan& plan, std::string home);
  ~Placeholders();
  Placeholders(const Placeholders&) = delete;
  Placeholders& operator=(const Placeholders&) = delete;

 private:
  struct FolderState {
    std::string path;
    mode_t mode;
    uid_t owner;
  };

  void note_folder(const std::string& path);
  void restore_folders() const;
  bool try_to_take(const Hold& hold, PlaceholderJournal& journal);
  void release() noexcept;

  std::string home_;
  std::vector<PlaceholderJournal::Entry> unlisted_;  ///< What this run made and no journal lists, parents first.
  std::vector<std::pair<std::string, UniqueFd>> locks_;
  std::vector<FolderState> folders_;
  std::vector<std::string> open_to_head_;  ///< Folders in which a command could make a HEAD.
};

/// Removes the placeholders that no run uses. One system call if there are none.
void clear_stale_placeholders(const std::string& home);

/// Whether the absent `path` is in a folder where a command can neither make it nor gain the right to.
bool is_beyond_commands(const std::string& path);

}  // namespace policyc
