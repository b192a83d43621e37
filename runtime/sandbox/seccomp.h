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
/// The same for a filter that notifies nobody. Returns 0 or -1.
int load_filter_without_listener(const std::vector<sock_filter>& program);

}  // namespace policyc
