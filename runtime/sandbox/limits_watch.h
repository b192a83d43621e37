// The supervisor's share of `[limits]`. It keeps the time, because the launcher stops whenever the command does. And it
// counts threads where no cgroup does, because RLIMIT_NPROC leaves no trace of a refusal.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/policy/settings.h"
#include "state/denial.h"

namespace policyc {

class LimitsWatch {
 public:
  static constexpr int kTimedOutStatus = 124;

  /// Starts the clock.
  LimitsWatch(const LimitSettings& settings, std::optional<uint64_t> thread_ceiling);

  /// Does what is due. Returns the milliseconds until it must be called again, or -1 for never.
  /// Call it before reaping too: what has just ended still counts then.
  int tick();
  /// The supervisor's workers count towards RLIMIT_NPROC, but may have gone with the command before they are counted.
  void note_workers();
  /// Whether every process has had SIGTERM for the timeout; whether it has had SIGKILL too.
  bool has_timed_out() const { return timed_out_; }
  bool has_killed() const { return timed_out_ && !deadline_; }
  /// For reporting once every command has ended. Until then, waiting for the launcher would stop the clock.
  std::vector<Denial> hits() const;

 private:
  using Clock = std::chrono::steady_clock;

  void count_threads();

  const LimitSettings& settings_;
  std::optional<uint64_t> thread_ceiling_;  ///< Cleared once it has been hit.
  uint64_t own_threads_ = 1;                ///< The most that the supervisor has had.
  std::vector<Denial> hits_;
  std::optional<Clock::time_point> deadline_;  ///< For SIGTERM, and after that for SIGKILL.
  bool timed_out_ = false;
};

}  // namespace policyc
