// Carries one direction of a tunnel. It holds no buffer: what the receiver cannot take yet stays with the kernel.
#pragma once

#include "runtime/proxy/session.h"

namespace policyc::proxy {

/// Sends `from`'s inbox, then all that follows. Ends when `from` does, or when `to` takes no more; either way the
/// opposite direction goes on. Throws if `from` breaks. The thread must block SIGPIPE.
Task<> pump(Peer& from, Peer& to);

}  // namespace policyc::proxy
