#include "runtime/sandbox/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

namespace policyc {

void forbid_new_privileges() { must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges"); }

int load_filter(const std::vector<sock_filter>& program) {
  // Without it, a signal restarts a call that the supervisor has already performed.
  constexpr unsigned kWaitKillableOnceReceived = 1U << 5;
  const sock_fprog filter{static_cast<unsigned short>(program.size()), const_cast<sock_filter*>(program.data())};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                  SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillableOnceReceived, &filter));
}

}  // namespace policyc
