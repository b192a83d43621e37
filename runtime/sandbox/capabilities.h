// Which capabilities are kept. All of them count only inside the sandbox's user namespace.
#pragma once

#include <cstdint>

namespace policyc {

using Capabilities = uint64_t;

/// None for an ordinary user. Root keeps what it needs to work on files that belong to others.
Capabilities command_capabilities(bool is_root);
/// The command's, so that a performed call has the caller's rights, and the power to read a non-dumpable caller.
Capabilities supervisor_capabilities(bool is_root);

/// Drops all others from this thread. Safe between clone and exec. False, with errno set, on failure.
bool keep_only(Capabilities kept);
/// Removes all others from what an exec could ever grant. Throws.
void bound_capabilities(Capabilities kept);

bool can_map_every_id();

}  // namespace policyc
