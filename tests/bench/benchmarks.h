// Each benchmark makes its own scratch project, and prints its tables.
#pragma once

#include <cstddef>

namespace policyc::test {

/// `policyc run` against no sandbox and against bubblewrap.
void bench_startup(size_t rounds);
/// Start-up on each engine that can run here.
void bench_engines(size_t rounds);
/// The hook on typical commands, against /bin/true.
void bench_hook(size_t rounds);
/// The hook on ever longer commands, up to the size limit.
void bench_hook_sizes(size_t rounds);
/// Downloads through the proxy against direct ones, and many tunnels at once. Leaves this process in a private network.
void bench_proxy(size_t rounds);

}  // namespace policyc::test
