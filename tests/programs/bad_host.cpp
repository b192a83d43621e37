// `bad_host FAULT COMMAND...` runs a command on a host with a fault. With "landlock", Landlock accepts a ruleset and
// enforces nothing. With "listener", the one seccomp listener is taken.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <string_view>

namespace {

bool cause_fault(std::string_view fault) {
  const bool takes_listener = fault == "listener";
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_restrict_self, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, takes_listener ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO),  // An errno of 0 is success.
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{sizeof program / sizeof program[0], program};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) return false;
  if (!takes_listener) return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0;
  const long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
  return listener < 0 ? errno == EBUSY : fcntl(listener, F_SETFD, 0) == 0;  // Closing it would free its place.
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2 && cause_fault(argv[1])) execvp(argv[2], argv + 2);
  perror("bad_host");
  return 2;
}
