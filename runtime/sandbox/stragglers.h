// What a command leaves running, such as the `tee` in `> >(tee log)`, gets 50 ms to finish. On a busy machine it may
// spend those waiting for a core, so it gets up to a second while it is not asleep. Nothing here blocks: the caller
// must go on keeping the run's guarantees for as long as any process is left.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace policyc {

class Stragglers {
 public:
  /// Takes each signal that is sent to the run. One that asks it to end limits the wait to the 50 ms.
  void note_signal(int number);
  /// Call it once the command has ended with `wait_status`, and whenever a child has since. Reaps, and returns the
  /// milliseconds until it must be called again, or nothing when the wait is over.
  std::optional<int> tick(int wait_status);
  /// Names those that were left when the wait was over. Empty if none was.
  const std::string& notice() const { return notice_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> deadline_;
  Clock::time_point next_look_;
  bool is_hurried_ = false;
  std::string notice_;
};

}  // namespace policyc
