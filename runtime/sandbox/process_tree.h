// The sandbox's processes, as the supervisor sees them: all the others if it is process 1 of a PID namespace, and
// otherwise its descendants, which stay so because it adopts every orphan.
#pragma once

#include <sys/types.h>

#include <vector>

namespace policyc {

void adopt_orphans();

/// Whether `thread` exists and belongs to one of them.
bool is_command_thread(pid_t thread);
std::vector<pid_t> command_processes();

/// Whether a thread of theirs, other than the calling one, has a core or waits for one or for the disk. Also true if
/// there are too many to look at quickly.
bool may_be_at_work(const std::vector<pid_t>& processes);
/// Returns whether any is left.
bool reap_ended_children();

void signal_commands(int number);
/// Returns once every one has been killed and reaped.
void end_all_commands();

}  // namespace policyc
