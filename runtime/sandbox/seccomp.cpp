#include "runtime/sandbox/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

namespace policyc {
namespace {

int load_filter_with(unsigned flags, const std::vector<sock_filter>& program) {
  const sock_fprog filter{static_cast<unsigned short>(program.size()), const_cast<sock_filter*>(program.data())};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

}  // namespace

void forbid_new_privileges() { must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges"); }

int load_filter(const std::vector<sock_filter>& program) {
  // Without it, a signal restarts a call that the supervisor has already performed.
  constexpr unsigned kWaitKillableOnceReceived = 1U << 5;
  return load_filter_with(SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillableOnceReceived, program);
}

int load_filter_without_listener(const std::vector<sock_filter>& program) { return load_filter_with(0, program); }

}  // namespace policyc
