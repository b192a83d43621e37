// The sandbox's processes, as the supervisor sees them: all the others if it is process 1 of a PID namespace, and
// otherwise its descendants, which stay so because it adopts every orphan.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace policyc {

void adopt_orphans();

/// Whether `thread` exists and belongs to one of them.
bool is_command_thread(pid_t thread);
std::vector<pid_t> command_processes();

/// Gives stragglers such as the `tee` in `> >(tee log)` 50 ms to finish. On a busy machine they may spend that waiting
/// for a core, so they get up to a second while one is not asleep and `may_wait_longer` holds. Returns the notice for
/// ending those that are left; empty if none is.
std::string see_off_background_jobs(const std::function<bool()>& may_wait_longer);

void signal_commands(int number);
/// Returns once every one has been killed and reaped.
void end_all_commands();

}  // namespace policyc
