// The calls that namespaces would otherwise keep apart from the host: those that name a process, and opens of
// pseudo-terminals and of what lies beside a hidden path.
#pragma once

#include "runtime/supervisor/guard.h"

namespace policyc {

/// For a call whose argument `index` is a process or a thread. The number is in a register, so it cannot be swapped.
Reply handle_process_call(Guard& guard, const Call& call, int index);
/// `kill` of a process, a group or everyone, on a kernel whose Landlock cannot confine signals.
Reply handle_kill(Guard& guard, const Call& call);

/// In another job's process group, a command could have the terminal stop that job.
Reply handle_setpgid(Guard& guard, const Call& call);

/// Opens /dev/ptmx, or the other end of a terminal that was made so. Nothing if `file` is neither.
std::optional<Reply> open_pseudo_terminal(Guard& guard, const PinnedFile& file, int flags);

/// Landlock grants reading only around the hidden paths. This opens the rest of what the policy allows.
Reply open_for_reading(Guard& guard, const Call& call, const NamedPath& path, int flags);

}  // namespace policyc
