// What the sandbox does with each system call, as data. A call that is not listed fails with ENOSYS. The filter is
// compiled from these tables and its refusals are explained from them, so the two cannot drift apart.
#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/targets/host_facts.h"

namespace policyc {

enum class Treatment : uint8_t {
  kAllow,
  kSupervise,  ///< The supervisor judges it.
  kRefuse,     ///< The supervisor names and fails it.
  kOptIn,      ///< Refused unless `syscalls.allow` lists it. No guarantee of policyc's rests on it.
  kAbsent,     ///< ENOSYS from the filter, as on an older kernel, so that programs fall back.
};

struct SyscallGroup {
  Treatment treatment;
  std::string_view reason;  ///< Shown to people. Empty for what is allowed.
  std::string_view names;   ///< Separated by spaces.
  int error = EPERM;        ///< The errno of a refusal.
  bool quiet = false;       ///< Whether a refusal is left out of the report.
};

/// The circumstances that change the filter, as bits.
using Circumstances = uint8_t;
inline constexpr Circumstances kReadsNotified = 1;
inline constexpr Circumstances kSignalsUnscoped = 2;
inline constexpr Circumstances kUnixSocketsUncovered = 4;
inline constexpr Circumstances kNoNamespaces = 8;
/// Nothing is notified. A refusal is a plain errno, and what the supervisor would judge is left to the kernel.
inline constexpr Circumstances kNoListener = 16;
inline constexpr Circumstances kUnsupervisedRoot = 32;

/// A test of one argument. Like the kernel, it looks only at the low 32 bits.
struct ArgumentTest {
  enum class Kind : uint8_t { kAlways, kOneOf, kNoneOf, kAnyBit };
  Kind kind = Kind::kAlways;
  uint8_t index = 0;
  uint32_t mask = UINT32_MAX;
  std::vector<uint32_t> values;

  bool passes(uint64_t argument) const;
};

/// An exception to an allowed call: when both tests pass, it goes to the supervisor.
struct SyscallCase {
  std::string_view call;
  ArgumentTest first;
  ArgumentTest second;
  int error = 0;  ///< The errno of the refusal, or 0 if the supervisor is to judge the call.
  std::string_view label;
  std::string_view reason;
  Circumstances only_when = 0;
  bool quiet = false;

  bool applies(Circumstances circumstances) const { return (only_when & circumstances) == only_when; }
};

std::span<const SyscallGroup> syscall_groups();
/// The first that matches decides.
const std::vector<SyscallCase>& syscall_cases();

struct Syscall {
  std::string_view name;
  const SyscallGroup* group = nullptr;  ///< Null for a number that is not listed.
  bool numbered_here = false;           ///< Too recent for some versions of libseccomp to know.
};

/// The listed calls that `architecture` has, indexed by number.
const std::vector<Syscall>& syscalls_of(Architecture architecture);

/// Why `name` cannot stand in `syscalls.allow` (or, if not `allow`, in `syscalls.deny`). Safe to print.
std::optional<std::string> syscall_rule_problem(std::string_view name, bool allow);

}  // namespace policyc
