// Lets git change the protected files that it needs for ordinary work. The command never holds one open for writing:
// the supervisor vets what is meant to go in it, and installs a fresh copy of its own.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "compiler/policy/git_filter.h"
#include "compiler/policy/policy.h"
#include "runtime/supervisor/pin.h"
#include "state/denial.h"

namespace policyc {

/// Each method is for a path that the policy denies, and gives nothing if that denial should stand.
class GitGate {
 public:
  GitGate(const Policy& policy, const DenialSink& report) : policy_(policy), report_(report) {}

  /// Git writes its config by renaming a lock file onto it.
  std::optional<Reply> rename(const PinnedEntry& from, const PinnedEntry& to) const;
  /// It writes `commondir` and `.git` files in place.
  std::optional<Reply> open(PinnedEntry& entry, int flags);
  /// It removes all three with a worktree or a submodule.
  std::optional<Reply> unlink(const PinnedEntry& entry) const;
  /// `git init` flips the executable bit of `config` to see whether the file system has one.
  bool allows_chmod(const PinnedFile& file, mode_t mode) const;

  /// Installs the `.git` files that have been written since the last call. Git always makes another before it reads
  /// one.
  void settle();

 private:
  struct Draft {
    PinnedEntry entry;
    UniqueFd content;
  };

  Reply refuse(const std::string& path, const std::string& reason) const;
  void install_pointer(const PinnedEntry& entry, const std::string& text) const;

  const Policy& policy_;
  const DenialSink& report_;
  std::mutex lock_;
  std::vector<Draft> drafts_;
  std::atomic<bool> has_drafts_ = false;
};

/// Accepts a core.worktree of the config at `path` that names a writable folder in the workspace.
WorkTreeCheck work_tree_check(const Policy& policy, const std::string& path);

}  // namespace policyc
