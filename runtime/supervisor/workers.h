// The threads that receive notifications. There are only as many as the load calls for.
#pragma once

#include <ctime>
#include <functional>

#include "runtime/supervisor/call.h"

namespace policyc {

/// Starts the first thread. The threads run until the process ends, and `handle` must last as long.
void start_workers(int listener, std::function<Reply(const Call&)> handle);

/// Marks a worker as about to block. Another takes over, and a timer keeps interrupting this one so that it can look
/// after its caller.
class BlockingSection {
 public:
  BlockingSection();
  ~BlockingSection();
  BlockingSection(const BlockingSection&) = delete;
  BlockingSection& operator=(const BlockingSection&) = delete;

 private:
  timer_t timer_{};
  bool has_timer_ = false;
};

}  // namespace policyc
