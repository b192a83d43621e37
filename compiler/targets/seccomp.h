// Lowers the system call rules to one seccomp filter, and explains the calls that the filter refuses.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/rule.h"
#include "compiler/policy/settings.h"
#include "compiler/targets/host_facts.h"
#include "compiler/targets/syscall_table.h"

namespace policyc {

/// Inside a sandbox, and only there, `prctl(kSandboxProbe)` fails with `kSandboxProbeErrno`.
inline constexpr int kSandboxProbe = 0x706f6c63;
inline constexpr int kSandboxProbeErrno = 2971;

struct SeccompOptions {
  bool notify_reads = false;  ///< For `--trace`: every open goes to the supervisor.
};

/// A call that reached the supervisor only to be named and failed.
struct RefusedCall {
  std::string name;  ///< Such as "ptrace", or "ioctl(TIOCSTI)".
  int error = 0;     ///< The errno to give.
  Verdict verdict;
  bool quiet = false;  ///< Programs probe for it and do without, so it is not worth a line in the report.
};

class SeccompPlan {
 public:
  const std::vector<sock_filter>& program() const { return program_; }

  /// Why a call that the filter notified must fail; nothing if the supervisor is to handle it. It is asked first on
  /// every notification, and looks only at registers, which the caller cannot change.
  std::optional<RefusedCall> refusal(const seccomp_data& call) const;

 private:
  friend SeccompPlan lower_seccomp(const SyscallSettings&, const HostFacts&, const SeccompOptions&);
  std::vector<sock_filter> program_;
  SyscallSettings settings_;
  Architecture architecture_ = kNativeArchitecture;
  Circumstances circumstances_ = 0;
};

SeccompPlan lower_seccomp(const SyscallSettings& settings, const HostFacts& host, const SeccompOptions& options);

}  // namespace policyc
