// What a guest sees of the host's files: the system folders and what the policy reopens, or a given root file system.
// The host decides each path, so nothing that a guest does shows it more.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"
#include "compiler/policy/file_policy.h"

namespace policyc {

/// Paths are clean, and as the guest names them. No symlink is followed: the guest does that, within the view.
class SystemView {
 public:
  /// `rootfs` is empty for the system folders, which are shown without the user's own among `places`. `policy` must
  /// outlive the view.
  SystemView(const FilePolicy& policy, const std::string& rootfs, const Places& places = {});

  /// The host's paths at and beneath which anything is shown.
  std::vector<std::string> sources() const;
  /// Those of them that `filesystem.allow_read` adds.
  const std::vector<std::string>& added() const { return added_; }

  /// A hidden path has an empty stand-in that nobody may open.
  Result<struct stat> status(const std::string& path) const;
  Result<std::vector<FolderEntry>> list(const std::string& path) const;
  Result<std::string> link_target(const std::string& path) const;
  /// ESTALE if the file is no longer the inode `inode`.
  Result<std::string> read(const std::string& path, ino_t inode, off_t offset, size_t size) const;

 private:
  std::string on_host(const std::string& path) const;
  bool is_shown(const std::string& path) const;
  bool leads_to_shown(const std::string& path) const;
  bool is_hidden(const std::string& host_path) const { return !policy_.read(host_path).allowed(); }
  Result<UniqueFd> pin(const std::string& path) const;
  Result<UniqueFd> pin_readable(const std::string& path) const;

  const FilePolicy& policy_;
  std::string root_;
  std::vector<std::string> shown_;
  std::vector<std::string> added_;
  std::vector<std::string> left_out_;
};

}  // namespace policyc
