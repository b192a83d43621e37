// policyc as process 1 of a container or virtual machine. It takes a job from the link, runs it, and ends all else.
#pragma once

#include <string>

#include "base/unique_fd.h"

namespace policyc {

/// What differs between launchers. An `Error` from `before` or `after` is shown on the host, and fails the run.
class GuestHooks {
 public:
  virtual ~GuestHooks() = default;

  /// A socket or character device. The command must have no way to open it again.
  virtual UniqueFd open_link() = 0;
  /// Gets `GuestSetup::extra`, with init's privileges. Afterwards /proc, /dev/ptmx and the working folder must exist.
  virtual void before(const std::string& /*extra*/) {}
  /// In the command's process, when it has no privileges left and before its filter: the place for Landlock.
  virtual void confine() {}
  /// Once every other process has gone, with init's privileges. Returns `GuestOutcome::extra`.
  virtual std::string after(int /*wait_status*/) { return {}; }
  /// The last thing, also after a failure. If it returns, the process exits.
  virtual void leave() {}
};

/// Brings up loopback and gives it every IPv4 address, for clients that ignore the proxy variables. `run_guest` does it
/// too, so this is for an init that gives up CAP_NET_ADMIN first. What the kernel refuses is left undone.
void prepare_guest_network();

/// Listens on ports below 1024 and empties the bounding set where it has CAP_NET_BIND_SERVICE and CAP_SETPCAP.
/// `GuestSetup::user` takes CAP_SETUID, CAP_SETGID, CAP_CHOWN and CAP_KILL.
[[noreturn]] void run_guest(GuestHooks& hooks);

}  // namespace policyc
