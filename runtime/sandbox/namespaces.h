// The sandbox's namespaces, and who the user is inside them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace policyc {

/// Every id maps to itself.
struct IdMaps {
  std::string users;  ///< In the format of /proc/PID/uid_map.
  std::string groups;
  /// Set for root, who keeps the power to override file permissions. The masks belong to this id, and the command runs
  /// in a second user namespace that lacks it, where that power does not reach them.
  std::optional<uid_t> mask_owner;
  std::string users_but_mask_owner;

  bool keeps_root_powers() const { return mask_owner.has_value(); }
};

IdMaps own_ids_only();
/// Every id for a root that may map them, else `own_ids_only`.
IdMaps plan_id_maps();

/// Like fork. The child is process 1 of new user and PID namespaces, so its death ends all that it starts.
pid_t fork_into_user_namespace();
/// `process` is a name in /proc.
void write_id_maps(const std::string& process, const IdMaps& ids);

/// Mount, network and IPC.
void enter_other_namespaces();
/// Moves root into the second user namespace, which has no power over the others. Does nothing for other users.
void leave_mask_owner_behind(const IdMaps& ids);

}  // namespace policyc
