// How a VM gets the workspace, and how its changes come back. One raw disk carries both, as records of our own, so the
// host never reads a file system that a guest has written. The four steps are `WorkspaceDisk::pack`,
// `GuestFiles::unpack`, `GuestFiles::pack_changes` and `WorkspaceDisk::apply_changes`. Each throws `Error`.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "state/denial.h"

namespace policyc {

struct Policy;
struct PackedTree;

/// For what goes in, and again for what comes back.
struct DiskLimits {
  uint64_t bytes = uint64_t{8} << 30;  ///< Of the whole stream, and so the size of the disk.
  uint64_t entries = 1'000'000;
};

/// A folder or a file that the disk carries with all that is beneath it. No root lies within another.
struct DiskRoot {
  std::string path;  ///< As on the host.
  bool is_folder = true;
  bool is_writable = true;  ///< False for a workspace in which nothing may be written.
};

/// The host's side. It remembers what it packed, and believes nothing that the guest says.
class WorkspaceDisk {
 public:
  /// `policy` must outlive it.
  explicit WorkspaceDisk(const Policy& policy, DiskLimits limits = {});
  ~WorkspaceDisk();

  /// Writes the workspace and the other writable roots, without what is hidden, to the empty file `disk`, and leaves it
  /// sparse at `limits.bytes`. Returns the bytes used, which is about what the guest needs to hold them.
  uint64_t pack(int disk);
  /// Known once packed. /tmp, the private folder and the caches are not among them: the guest makes its own.
  const std::vector<DiskRoot>& roots() const;

  /// Call it once the VM is gone. Each change that the policy refuses goes to `report`, and the rest are made. If it
  /// throws, as when the guest never finished `pack_changes`, no file has changed. Returns notices for the person.
  std::vector<std::string> apply_changes(int disk, const DenialSink& report);

 private:
  const Policy& policy_;
  DiskLimits limits_;
  std::unique_ptr<PackedTree> packed_;
};

/// The guest's side.
class GuestFiles {
 public:
  GuestFiles();
  ~GuestFiles();

  /// Puts each root at `folder` + its path, owned by `user` and `group`. `folder` is empty, and stays open here, so it
  /// may go out of sight afterwards. The caller then mounts each root at its own path.
  void unpack(int disk, const std::string& folder, uid_t user, gid_t group);
  const std::vector<DiskRoot>& roots() const;
  /// Host paths of the files and folders in writable roots whose changes would all be refused, stand-ins for hidden
  /// ones included. Mounted read-only over themselves, they let a command see the failure at once.
  const std::vector<std::string>& locked() const;

  /// Call it once no command is left. Overwrites `disk` with what has changed, and syncs it.
  void pack_changes(int disk);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace policyc
