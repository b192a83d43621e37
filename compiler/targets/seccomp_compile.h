// Turns the system call tables into BPF. libseccomp takes milliseconds, so the build does this ahead of time for
// policies with no `syscalls` keys, and embeds the programs.
#pragma once

#include <linux/filter.h>

#include <span>
#include <string_view>
#include <vector>

#include "compiler/policy/settings.h"
#include "compiler/targets/syscall_table.h"

namespace policyc {

struct FilterVariant {
  Architecture architecture;
  Circumstances circumstances;

  bool operator==(const FilterVariant&) const = default;
};

/// The circumstances that are compiled ahead of time, for each architecture. Others are compiled when they are met.
inline constexpr Circumstances kEmbeddedCircumstances[] = {
    0,
    kUnixSocketsUncovered,
    kUnixSocketsUncovered | kSignalsUnscoped,
    kReadsNotified,
    kReadsNotified | kUnixSocketsUncovered,
    kReadsNotified | kUnixSocketsUncovered | kSignalsUnscoped,
    kNoNamespaces,
    kNoNamespaces | kUnixSocketsUncovered,
    kNoNamespaces | kUnixSocketsUncovered | kSignalsUnscoped,
    kNoNamespaces | kReadsNotified,
    kNoNamespaces | kReadsNotified | kUnixSocketsUncovered,
    kNoNamespaces | kReadsNotified | kUnixSocketsUncovered | kSignalsUnscoped,
    kNoListener,
    kNoListener | kUnixSocketsUncovered,
    kNoListener | kUnixSocketsUncovered | kSignalsUnscoped,
    kNoListener | kUnsupervisedRoot,
    kNoListener | kUnsupervisedRoot | kUnixSocketsUncovered,
    kNoListener | kUnsupervisedRoot | kUnixSocketsUncovered | kSignalsUnscoped,
};

struct EmbeddedFilter {
  FilterVariant variant;
  std::span<const sock_filter> program;
};

/// Defined in a source file that the build generates.
std::span<const EmbeddedFilter> embedded_filters();

std::vector<sock_filter> compile_filter(const SyscallSettings& settings, FilterVariant variant);

/// The `arch` that the kernel reports for native calls.
uint32_t audit_architecture(Architecture architecture);

/// Calls with this bit in their number belong to the x32 ABI.
inline constexpr uint32_t kX32Bit = 0x40000000;

/// The rule among `rules` that names `call`, or null.
const Rule* rule_naming(const Rules& rules, std::string_view call);

/// How `call` is treated once `settings` are applied.
Treatment treatment_of(const Syscall& call, const SyscallSettings& settings);

}  // namespace policyc
