// The sandbox's namespaces, and who the user is inside them.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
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

/// New user, mount, network and IPC namespaces. The kernel takes a millisecond to make them, so a helper process does
/// that while this one loads the policy.
class Namespaces {
 public:
  /// Never fails; `fork_inside` says what went wrong.
  Namespaces();
  ~Namespaces();
  Namespaces(const Namespaces&) = delete;
  Namespaces& operator=(const Namespaces&) = delete;

  /// Forks this process, which must have one thread, once. The child is process 1 of a new PID namespace inside the
  /// others, so its death ends all that it starts. It runs `body`, which must not return, with every signal blocked.
  pid_t fork_inside(const IdMaps& ids, const std::function<void()>& body);

 private:
  static int run_helper(void* self);

  // The helper shares this memory.
  void* stack_;
  pid_t parent_;
  pid_t helper_ = -1;
  std::atomic<int> may_fork_ = 0;
  const std::function<void()>* body_ = nullptr;
  const char* step_ = "create a user namespace";
  long result_ = 0;  ///< The child, or minus the errno of `step_`.
};

/// Moves root into the second user namespace, which has no power over the others. Does nothing for other users.
void leave_mask_owner_behind(const IdMaps& ids);

}  // namespace policyc
