// A rootless runtime must be root in its user namespace, and the command should be its user. So each gets one.
#pragma once

#include <sys/types.h>

namespace policyc {

/// Moves this process, which has one thread, into a new user namespace that maps only its own ids, to these. Throws.
void become_in_new_namespace(uid_t user, gid_t group);

}  // namespace policyc
