// Keeps a set-up's output as lines that are masked and safe to print, within a bound.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "cli/task_secrets.h"

namespace policyc {

class TaskLog {
 public:
  static constexpr size_t kMaxFileBytes = 8 << 20;
  static constexpr size_t kMaxLineBytes = 2000;
  static constexpr size_t kTailLines = 200;

  /// With no `file`, it keeps only the tail.
  TaskLog(const TaskSecrets& secrets, UniqueFd file) : secrets_(secrets), file_(std::move(file)) {}

  void add(std::string_view output);
  /// Once the file is full, only the tail is added to it, and that happens here.
  void finish();

  const std::deque<std::string>& tail() const { return tail_; }

 private:
  void take(std::string_view masked);
  void end_line();

  const TaskSecrets& secrets_;
  UniqueFd file_;
  std::string pending_;
  std::string line_;
  std::deque<std::string> tail_;
  size_t written_ = 0;
  size_t unwritten_lines_ = 0;
};

}  // namespace policyc
