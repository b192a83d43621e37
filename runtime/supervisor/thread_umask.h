// The umask under which a worker makes a file for its caller. Docker refuses every `unshare`, so there the threads have
// one umask and one working folder between them, and take turns.
#pragma once

#include <sys/types.h>

#include <mutex>

namespace policyc {

/// Gives a new thread its own umask and working folder, unless the host refuses that.
void separate_thread_umask();

/// While it lives, this thread has the given umask, and no other worker changes that or the working folder.
class [[nodiscard]] ThreadUmask {
 public:
  explicit ThreadUmask(mode_t mask);
  ~ThreadUmask();
  ThreadUmask(const ThreadUmask&) = delete;
  ThreadUmask& operator=(const ThreadUmask&) = delete;

 private:
  std::unique_lock<std::mutex> turn_;
  mode_t before_;
};

}  // namespace policyc
