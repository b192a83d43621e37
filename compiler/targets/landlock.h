// Lowers the file rules to Landlock. The command is granted only folders beneath which no deny can match, so the kernel
// alone never allows a denied write. The rest of each writable root is left to the supervisor. With no
// supervisor, the roots are granted whole and mounts hold the denies.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/file_policy.h"
#include "compiler/targets/host_facts.h"
#include "compiler/targets/mounts.h"

namespace policyc {

/// The kernel's values. The headers of the distributions that we build on lack the newer ones.
namespace landlock {
inline constexpr uint64_t kWriteFile = 1U << 1;
inline constexpr uint64_t kReadFile = 1U << 2;
inline constexpr uint64_t kReadDir = 1U << 3;
inline constexpr uint64_t kRemoveDir = 1U << 4;
inline constexpr uint64_t kRemoveFile = 1U << 5;
inline constexpr uint64_t kMakeChar = 1U << 6;
inline constexpr uint64_t kMakeDir = 1U << 7;
inline constexpr uint64_t kMakeReg = 1U << 8;
inline constexpr uint64_t kMakeSock = 1U << 9;
inline constexpr uint64_t kMakeFifo = 1U << 10;
inline constexpr uint64_t kMakeBlock = 1U << 11;
inline constexpr uint64_t kMakeSym = 1U << 12;
inline constexpr uint64_t kRefer = 1U << 13;
inline constexpr uint64_t kTruncate = 1U << 14;
inline constexpr uint64_t kResolveUnix = 1U << 16;

inline constexpr uint64_t kScopeAbstractUnixSocket = 1U << 0;
inline constexpr uint64_t kScopeSignal = 1U << 1;

/// The rights that can be granted on a file, as opposed to a folder.
inline constexpr uint64_t kFileRights = kWriteFile | kReadFile | kTruncate;
}  // namespace landlock

struct LandlockGrant {
  std::string path;
  uint64_t access = 0;
};

struct LandlockRuleset {
  uint64_t handled = 0;  ///< Denied wherever no grant allows it.
  uint64_t scoped = 0;
  std::vector<LandlockGrant> grants;  ///< One whose path has gone, or has become a symlink, is skipped.
};

/// The command's domain is nested in the supervisor's, so both rulesets bind it.
struct LandlockPlan {
  int abi = 0;
  LandlockRuleset supervisor;
  LandlockRuleset command;
};

LandlockPlan lower_landlock(const FilePolicy& policy, const MountPlan& mounts, const HostFacts& host,
                            const FileView& files);

}  // namespace policyc
