// Keeps the end of what a VM's console and its monitor say, and ends a VM that has hung.
#pragma once

#include <chrono>
#include <string>
#include <thread>

#include "base/unique_fd.h"
#include "runtime/vm/jail.h"

namespace policyc {

/// A guest's init writes a zero byte to the console this often.
inline constexpr std::chrono::seconds kGuestPulse{2};

class Console {
 public:
  /// Kills `monitor` once `output` has been silent for `patience`.
  Console(UniqueFd output, JailedProcess& monitor, std::chrono::seconds patience);
  ~Console() { finish(); }
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;

  /// Ends the monitor, and reads the rest. The other methods are for afterwards.
  void finish();
  bool fell_silent() const { return fell_silent_; }
  bool said(std::string_view words) const { return text_.find(words) != std::string::npos; }
  /// Safe to print. Each line starts with a line break.
  std::string last_lines() const;

 private:
  void listen(std::chrono::seconds patience);

  UniqueFd output_;
  JailedProcess& monitor_;
  std::string text_;
  bool fell_silent_ = false;
  std::thread listener_;
};

/// Starts a thread that takes no signal.
std::thread start_deaf_thread(std::function<void()> body);

}  // namespace policyc
