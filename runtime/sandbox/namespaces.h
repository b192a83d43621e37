// The sandbox's namespaces, and who the user is inside them.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "runtime/sandbox/network.h"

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

/// New user, mount, network and IPC namespaces. Making them takes over a millisecond, so a helper process does that
/// while this one loads the policy.
class Namespaces {
 public:
  /// If the kernel refuses, it is `fork_inside` that says so.
  Namespaces();
  ~Namespaces();
  Namespaces(const Namespaces&) = delete;
  Namespaces& operator=(const Namespaces&) = delete;

  /// Whether the kernel has made them and lets them mount. Ubuntu allows the first and refuses the second.
  bool are_usable();
  const IdMaps& ids() const { return ids_; }

  /// Forks this process, which must have one thread, once. The child is process 1 of a new PID namespace inside the
  /// others, so its death ends all that it starts. It runs `body`, which must not return, with every signal blocked.
  pid_t fork_inside(const std::function<void()>& body);

  /// After the fork, each side has its own copy.
  SandboxNetwork take_network() { return std::move(network_); }
  /// For the child. Moves root into the second user namespace, which has no power over the others.
  void leave_mask_owner_behind();

 private:
  static constexpr int kIdsMapped = 1;
  static constexpr int kMayFork = 2;

  struct Outcome {
    const char* step = nullptr;
    long result = 0;  ///< The child, or minus the errno of `step`.
  };

  static int run_helper(void* self);
  Outcome prepare();
  void advance_to(int stage);
  void wait_for(int stage);
  void end_probe();
  void end_helper();

  // The helper shares this memory, and the table of descriptors.
  IdMaps ids_;
  void* stack_;
  pid_t parent_;
  pid_t helper_ = -1;
  pid_t child_ = 0;  ///< The kernel sets it, so it is known even if the helper is killed at that moment.
  std::atomic<int> stage_ = 0;
  std::atomic<int> probing_ = 1;  ///< The kernel clears it if the helper dies.
  std::atomic<bool> can_mount_ = false;
  const std::function<void()>* body_ = nullptr;
  SandboxNetwork network_;
  UniqueFd inner_;
  Outcome outcome_{"create a user namespace"};
};

}  // namespace policyc
