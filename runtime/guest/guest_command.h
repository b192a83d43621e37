// Starts the command inside a guest, on pipes or a terminal of the guest's own, with nothing of init's.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string>

#include "base/unique_fd.h"
#include "runtime/guest/guest.h"
#include "runtime/guest/guest_job.h"
#include "runtime/guest/link.h"
#include "runtime/sandbox/limits.h"

namespace policyc {

class GuestCommand {
 public:
  /// Throws if the confinement fails, and then nothing has run.
  GuestCommand(const GuestJob& job, const Limits& limits, GuestHooks& hooks);

  pid_t pid() const { return pid_; }
  /// The errno, if the program could not be started.
  int exec_error() const { return exec_error_; }

  void attach(Link& link);
  void resize(uint32_t window) const;
  void signal(int number, SignalTarget target) const;
  /// Where the kernel's terminals send no signals, as in an old gVisor, keys come this way, and init sends them.
  pollfd keyboard_watch() const;
  void pass_keys();

 private:
  void make_streams(const GuestJob& job);
  void open_terminal(const StreamLayout& layout);
  void confine_self(const GuestJob& job, const Limits& limits, GuestHooks& hooks) const;

  pid_t pid_ = -1;
  int exec_error_ = 0;
  UniqueFd master_;
  UniqueFd terminal_;  ///< Kept open, as the command may close it and open it again.
  UniqueFd keyboard_;
  std::string keys_;  ///< Waiting for room in the terminal.
  std::array<UniqueFd, 3> ours_;
  std::array<UniqueFd, 3> theirs_;
};

}  // namespace policyc
