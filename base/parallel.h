// Shares a loop between processors, for work that is mostly system calls.
#pragma once

#include <cstddef>
#include <functional>

namespace policyc {

/// Calls `work(begin, end)` for pieces that together cover 0 to `count`, and starts one more thread for each `share`
/// items after the first, as far as there are processors. No thread is left when it returns, so the caller may go on to
/// fork or to make a user namespace. The first exception is passed on.
void in_parallel(size_t count, size_t share, const std::function<void(size_t begin, size_t end)>& work);

}  // namespace policyc
