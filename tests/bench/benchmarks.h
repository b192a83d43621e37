// Each benchmark makes its own scratch project, and prints its tables.
#pragma once

#include <cstddef>

namespace policyc::test {

/// `policyc run` against no sandbox and the peers, with no network and with one allowed host.
void bench_startup(size_t rounds);
/// The same with `**/.env` hidden, in a workspace that is mostly dependencies.
void bench_hidden_in_dependencies(size_t rounds);
/// The same in workspaces of plain folders, at two sizes.
void bench_hidden_in_folders(size_t rounds);
/// Real work in each sandbox, against no sandbox.
void bench_build(size_t rounds);
void bench_grep(size_t rounds);
void bench_unpack(size_t rounds);
/// The memory of each sandbox's own processes, with its proxy running.
void bench_memory(size_t rounds);
/// Start-up on each engine that can run here.
void bench_engines(size_t rounds);
/// The hook on typical commands, against /bin/true.
void bench_hook(size_t rounds);
/// The hook on ever longer commands, up to the size limit.
void bench_hook_sizes(size_t rounds);
/// Downloads through the proxy against direct ones, and many tunnels at once.
void bench_proxy(size_t rounds);

}  // namespace policyc::test
