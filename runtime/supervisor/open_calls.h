// The calls that open a file for writing, or truncate one.
#pragma once

#include "runtime/supervisor/guard.h"

namespace policyc {

Reply handle_open(Guard& guard, const Call& call, int folder, uint64_t path, int flags, mode_t mode);
Reply handle_openat2(Guard& guard, const Call& call);
Reply handle_truncate(Guard& guard, const Call& call);

}  // namespace policyc
