#include "tests/support/lacking.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace policyc::test {
namespace {

std::string_view feature_to_lack() {
  const char* name = getenv("POLICYC_TEST_WITHOUT");
  return name == nullptr ? "" : name;
}

}  // namespace

bool lacks_user_namespaces() { return !feature_to_lack().empty() && !lacks_listener(); }

bool lacks_listener() { return feature_to_lack() == "listener"; }

bool take_listener() {
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog filter{1, &allow};
  // The listener is never closed, as that would free its place.
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter) >= 0 ||
         errno == EBUSY;
}

bool take_features_away() {
  if (!lacks_user_namespaces()) return true;
  std::vector<sock_filter> program = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature_to_lack() == "container" ? SYS_unshare : ~0U, 6, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature_to_lack() == "container" ? SYS_process_vm_readv : ~0U, 5, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature_to_lack() == "container" ? SYS_pidfd_getfd : ~0U, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_unshare, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_NEWUSER, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;  // The tests hold CAP_SYS_ADMIN until they exec.
}

}  // namespace policyc::test
