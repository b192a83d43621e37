// Inherited descriptors lead into the host's mounts and network. With no supervisor to judge what is done through them,
// they are replaced or taken away before the command starts.
#pragma once

#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "runtime/sandbox/descriptors.h"

namespace policyc {

/// Closes each socket that could be aimed at a new address, and drops it from `files`. Throws for a standard stream.
void close_steerable_sockets(std::vector<InheritedFile>& files);

/// Moves terminals, devices such as /dev/null, and files that are open only for reading onto the sandbox's mounts.
/// There they can be changed, or reopened for writing, only if their path could be.
class ReopenedFiles {
 public:
  /// Call it in the new mount namespace, before the plan's mounts are applied.
  explicit ReopenedFiles(const std::vector<InheritedFile>& files);

  /// Call it after they are. Throws if a file would be left open to change.
  void put_in_place();
  /// Lets whoever shares a file with policyc read on from where the command stopped.
  void hand_back_offsets() const;

 private:
  struct Entry {
    int fd;
    std::string path;
    UniqueFd reopened;
    UniqueFd original;
  };

  std::vector<Entry> entries_;
};

}  // namespace policyc
