// Passes signals through, so that policyc looks from outside like the command itself.
#pragma once

#include "base/unique_fd.h"
#include "runtime/sandbox/spawn.h"

namespace policyc {

/// Blocks every signal, so that each can be read and passed on, and returns how things stood.
InheritedSignals hold_signals();

/// A signalfd for all of them, or only for SIGCHLD.
UniqueFd watch_all_signals();
UniqueFd watch_children();

/// The next signal from such a descriptor; 0 if there is none.
int next_signal(const UniqueFd& watch, bool* from_terminal = nullptr);
/// Takes `number` if it is pending, and says whether a terminal or a process outside the sandbox sent it.
bool take_signal_from_outside(int number);

/// Ends this process with the command's own wait status.
[[noreturn]] void end_like_command(int wait_status);

/// The terminal, if policyc started in its foreground. A shell in the sandbox takes it for its jobs and cannot give it
/// back, as it cannot name our process group, so the destructor does.
class Terminal {
 public:
  Terminal();
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  /// Stops this process as the command was stopped, so that a shell sees its job stop. Returns once continued.
  void stop_like_command(int number, bool asked_from_outside) const;

 private:
  UniqueFd terminal_;
};

}  // namespace policyc
