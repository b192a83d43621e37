// Loads the seccomp filter.
#pragma once

#include <linux/filter.h>

#include <vector>

namespace policyc {

/// Landlock and seccomp both require it. It is inherited and cannot be undone.
void forbid_new_privileges();

/// Filters the calling thread and all that it starts. Returns the listener, or -1 with errno set. Safe between clone
/// and exec.
int load_filter(const std::vector<sock_filter>& program);

}  // namespace policyc
