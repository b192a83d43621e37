// Two kinds of failure. `Error` is thrown, ends the subcommand and is shown to a person. `Result` carries an errno that
// the caller expects and handles.
#pragma once

#include <cerrno>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace policyc {

/// Says what failed, where, and what to do next. Text from outside has been through `printable` or `in_quotes`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string describe_errno(int code);

/// Throws "cannot <action>: <description of code>".
[[noreturn]] void fail_to(std::string_view action, int code = errno);

/// Whether `message` advises raising a limit, as `fail_to` does when processes or descriptors run out.
bool blames_a_limit(std::string_view message);

/// Passes on a system call's result, or throws if it is negative.
template <typename T>
T must(T result, std::string_view action) {
  if (result < 0) fail_to(action);
  return result;
}

/// A failure, by default that of the last system call.
struct Errno {
  int code = errno;
};

/// A value, or the errno that explains why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Result(Errno error) : error_(error.code) {}    // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return value_.has_value(); }
  int error() const { return error_; }

  T& operator*() { return value_.value(); }
  const T& operator*() const { return value_.value(); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }

 private:
  std::optional<T> value_;
  int error_ = 0;
};

}  // namespace policyc
