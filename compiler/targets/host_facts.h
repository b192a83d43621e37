// What the lowering needs to know about the machine that will enforce a policy.
#pragma once

#include <cstdint>

namespace policyc {

enum class Architecture : uint8_t { kX64, kArm64 };

#ifdef __aarch64__
inline constexpr Architecture kNativeArchitecture = Architecture::kArm64;
#else
inline constexpr Architecture kNativeArchitecture = Architecture::kX64;
#endif

/// Linux 5.19. Before it, Landlock refuses every rename between folders.
inline constexpr int kOldestLandlockAbi = 2;

struct HostFacts {
  Architecture architecture = kNativeArchitecture;
  int landlock_abi = 0;
  /// For the `supervisor` engine: the command shares the host's mounts, processes and network.
  bool lacks_namespaces = false;
  /// For the `namespaces` engine: no supervisor hears of any call, so mounts hold the file rules.
  bool lacks_listener = false;
  bool is_root = false;

  bool landlock_covers_truncation() const { return landlock_abi >= 3; }
  bool landlock_scopes_signals() const { return landlock_abi >= 6; }
  bool landlock_covers_unix_sockets() const { return landlock_abi >= 9; }
};

}  // namespace policyc
