// Calls with which a command could act on the supervisor, or on processes outside the sandbox.
#pragma once

#include "runtime/supervisor/call.h"
#include "runtime/supervisor/guard.h"

namespace policyc {

/// `prlimit64` on a process other than the caller. A low limit would starve the supervisor.
Reply handle_prlimit(Guard& guard, const Call& call);

/// `F_SETFL` with `O_ASYNC`, `F_SETSIG` and `FIOASYNC`, on a kernel whose Landlock cannot confine signals. On a
/// terminal they have the kernel signal its foreground group. They are performed here, since the caller could swap the
/// descriptor.
Reply handle_async_fcntl(Guard& guard, const Call& call);
Reply handle_async_ioctl(Guard& guard, const Call& call);

}  // namespace policyc
