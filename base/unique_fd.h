// A file descriptor with one owner.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace policyc {

class UniqueFd {
 public:
  UniqueFd() = default;
  /// Takes `fd`, which may be the -1 of a failed call.
  explicit UniqueFd(long fd) : fd_(static_cast<int>(fd)) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  UniqueFd(const UniqueFd&) = delete;
  UniqueFd& operator=(const UniqueFd&) = delete;
  ~UniqueFd() { reset(); }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

  /// Closes the descriptor. Leaves errno alone, so a failure can be read after its descriptors are gone.
  void reset(int replacement = -1) {
    // errno is written only if it changed, since the helper that makes the namespaces shares it with the launcher.
    if (const int saved = errno; fd_ >= 0 && close(fd_) < 0) errno = saved;
    fd_ = replacement;
  }

 private:
  int fd_ = -1;
};

}  // namespace policyc
