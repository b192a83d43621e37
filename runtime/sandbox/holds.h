// The mounts that hold the file rules where no supervisor does, and the private /tmp.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/targets/mounts.h"

namespace policyc {

/// Call it before the writable folders are attached. The kernel renames no entry that is a mount point anywhere in the
/// namespace, so the pins lie underneath, where they do not make a rename across them fail with EXDEV.
void apply_pins(const std::vector<Hold>& holds);
/// Call it once the writable folders are attached.
void apply_holds(const std::vector<Hold>& holds);

/// A writable copy of the folder that stands for /tmp, made if need be.
UniqueFd copy_private_tmp(const PrivateTmp& tmp);
void attach_private_tmp(const PrivateTmp& tmp, const UniqueFd& tree);

/// The kernel drops a mount when the host removes or replaces what it is on, and nothing then guards that path.
class HoldWatch {
 public:
  explicit HoldWatch(const std::vector<Hold>& holds);

  /// Has POLLPRI when the mounts have changed. -1 if there is nothing to watch.
  int fd() const { return mounts_.get(); }
  /// Says which path has lost its guard, if one has. A mount follows a rename without any event, so call it often: it
  /// also looks now and then when there has been none.
  std::optional<std::string> loss(bool has_event) const;

 private:
  mutable std::chrono::steady_clock::time_point next_look_;
  const std::vector<Hold>& holds_;
  UniqueFd mounts_;
};

}  // namespace policyc
