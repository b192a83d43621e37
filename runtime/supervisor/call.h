// One system call that waits for the supervisor, and the ways to look at its caller.
#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/unique_fd.h"

namespace policyc {

struct Reply {
  enum class Kind : uint8_t { kResult, kContinue, kFile };

  /// Lets the kernel run the call. The caller can still change its arguments, so this is only for a call that is safe
  /// whatever they are: one that Landlock fully covers.
  static Reply leave_to_landlock() { return {Kind::kContinue}; }
  static Reply failure(int code) { return {Kind::kResult, code}; }
  /// The outcome of a system call that the supervisor has just performed.
  static Reply outcome(long result) { return {Kind::kResult, result < 0 ? errno : 0}; }
  static Reply opened(UniqueFd file, bool close_on_exec) {
    if (!file) return failure(errno);
    return {Kind::kFile, 0, std::move(file), close_on_exec};
  }

  Kind kind = Kind::kResult;
  int error = 0;
  UniqueFd file;
  bool close_on_exec = false;
  /// The entry that was made for `file`, if one was. It goes again if the caller has no descriptor free.
  UniqueFd made_in;
  std::string made_as;
};

class Call {
 public:
  Call(int listener, const seccomp_notif& notification) : listener_(listener), notification_(notification) {}

  const seccomp_data& data() const { return notification_.data; }
  pid_t thread() const { return static_cast<pid_t>(notification_.pid); }
  uint64_t arg(int index) const { return notification_.data.args[index]; }
  int int_arg(int index) const { return static_cast<int>(arg(index)); }

  /// Copies from the caller's memory. The copy is what gets judged and used; it is never read again.
  Result<std::string> read_bytes(uint64_t address, size_t size) const;
  Result<std::string> read_string(uint64_t address) const;
  template <typename T>
  Result<T> read(uint64_t address) const {
    const Result<std::string> bytes = read_bytes(address, sizeof(T));
    if (!bytes) return Errno{bytes.error()};
    T value;
    bytes->copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// An O_PATH handle on what the caller's `fd` is open on, or on its working folder for AT_FDCWD.
  Result<UniqueFd> locate(int fd) const;
  /// The caller's own open file.
  Result<UniqueFd> borrow(int fd) const;
  /// The caller's /proc status, from which `status_number` takes a field.
  std::string status() const;
  std::optional<mode_t> creation_mask() const;

  /// False once the caller has died, when its thread id may have come to mean another process.
  bool is_waiting() const;
  /// Repeats an `attempt` that may block until it ends otherwise than with EINTR. If the caller has a signal to handle,
  /// it fails with the code that has the kernel restart or interrupt the call, as it would its own.
  long wait_for(const std::function<long()>& attempt) const;

  void answer(Reply reply) const;

 private:
  bool has_pending_signal() const;

  int listener_;
  seccomp_notif notification_;
};

uint64_t status_number(std::string_view status, std::string_view field, int base);

}  // namespace policyc
