// The host's end of the link: the one byte stream to a container or virtual machine whose init is `policyc guest`.
// It carries the job, the standard streams, signals and the proxy's clients. Nothing that arrives is trusted.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "base/unique_fd.h"
#include "runtime/engines/job.h"
#include "runtime/report/report.h"

namespace policyc {

/// What a launcher adds to the job.
struct GuestSetup {
  std::string extra;  ///< For `GuestHooks::before`. At most 8 MiB.
  /// Who the command is inside. By default, whoever the guest's init is.
  std::optional<uid_t> user;
  std::optional<gid_t> group;
  /// The guest makes this folder, if the run has certificates of its own. Its parent must be writable and private.
  std::string trust_folder = "/tmp/.policyc-trust";
  /// The guest holds `limits.memory` and `limits.processes` as `Limits` does, or refuses: it needs a cgroup mount after
  /// `GuestHooks::before`, which the command must not be able to write. False if the launcher holds them.
  bool holds_limits = true;
  int runtime = -1;  ///< Optional: a descriptor, such as a pidfd, that is readable once the runtime is gone.
  std::chrono::seconds start_time{60};  ///< For booting and `GuestHooks::before`.
  std::chrono::seconds stop_time{60};   ///< For `GuestHooks::after`.
};

struct GuestOutcome {
  int wait_status = 0;
  /// False if the host gave up on the guest: at a signal before the command started, or well after the timeout.
  bool is_complete = false;
  std::string extra;  ///< From `GuestHooks::after`. Untrusted, and at most 8 MiB.
};

class HostLink {
 public:
  /// Make it before anything that needs cleaning up: from here on every signal is blocked, to be passed on. So a
  /// runtime needs its mask cleared, a session of its own, and none of the standard streams. Throws, naming the rule,
  /// if the policy has one that the link cannot hold.
  HostLink(const Job& job, Report& report);
  ~HostLink();
  HostLink(const HostLink&) = delete;
  HostLink& operator=(const HostLink&) = delete;

  /// Sends the job and serves the guest until it has ended. `stream` is a connected socket, which is closed on return;
  /// the guest then calls `GuestHooks::leave`. Throws if the guest fails, vanishes or breaks the protocol. In every
  /// case the caller ends the runtime afterwards.
  GuestOutcome serve(UniqueFd stream, const GuestSetup& setup);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace policyc
