// Collects a run's denials without repeats, and tells them to people and to programs.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "state/denial.h"

namespace policyc {

struct CountedDenial {
  Denial denial;
  uint64_t count = 0;
};

/// One JSON object a line.
std::string as_json_lines(const std::vector<CountedDenial>& denials);

/// The shell command that would approve what was denied. Empty if an approval would not help.
std::string approval_command(const Denial& denial);

class Report {
 public:
  static constexpr size_t kMaxKept = 10'000;
  /// Of their text. The command chooses it, and this process is outside its memory limit.
  static constexpr size_t kMaxKeptBytes = size_t{8} << 20;
  static constexpr size_t kMaxShown = 20;

  /// With `offers_approval`, a denied host comes with the command that approves it.
  explicit Report(bool offers_approval = false) : offers_approval_(offers_approval) {}

  /// Safe from any thread.
  void add(const Denial& denial);

  /// Once the run has gone on for a while, shows what is new. Returns the milliseconds until it is worth calling again.
  int show_if_due();
  /// Shows what has not been shown yet, and how many were left out.
  void finish();

  std::vector<CountedDenial> denials() const;

 private:
  void show_new();

  using Clock = std::chrono::steady_clock;
  Clock::time_point started_ = Clock::now();
  bool offers_approval_;
  mutable std::mutex lock_;
  std::vector<CountedDenial> denials_;
  std::map<std::pair<DenialKind, std::string>, size_t> index_;
  size_t kept_bytes_ = 0;
  size_t shown_ = 0;
  size_t dropped_ = 0;
};

}  // namespace policyc
