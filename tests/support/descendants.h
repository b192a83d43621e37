// Finds the processes that a test has started, by parentage alone, so that it can signal no other.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace policyc::test {

/// A living process, pinned so that its id cannot come to mean another.
struct Descendant {
  pid_t pid;
  UniqueFd handle;
  std::string name;
  bool has_own_pid_namespace;  ///< It is process 1 of one that its parent is not in.

  /// Sends SIGKILL. False if it had ended.
  bool kill() const;
};

std::vector<Descendant> living_children_of(pid_t parent);

/// While this lives, the orphans of what this process starts become its children.
class Orphanage {
 public:
  Orphanage();
  /// Kills every child that is left.
  ~Orphanage();
  Orphanage(const Orphanage&) = delete;
  Orphanage& operator=(const Orphanage&) = delete;

  /// Collects the children that have ended, but for `own`.
  void reap(const std::vector<pid_t>& own = {}) const;
  /// Gives the children some seconds to end, and names those that have not.
  std::string survivors() const;
};

}  // namespace policyc::test
