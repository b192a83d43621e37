#include "runtime/vm/jail.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstddef>

#include "base/files.h"
#include "base/text.h"
#include "runtime/engines/host_probe.h"
#include "runtime/sandbox/capabilities.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/seccomp.h"

namespace policyc {
namespace {

void renumber_files(std::vector<int> files) {
  const int count = static_cast<int>(files.size());
  const int nothing = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  for (int& file : files) file = must(fcntl(file < 0 ? nothing : file, F_DUPFD_CLOEXEC, count), "copy a descriptor");
  for (int number = 0; number < count; ++number) must(dup2(files[number], number), "copy a descriptor");
  must(syscall(SYS_close_range, count, ~0U, 0), "close descriptors");
}

void restrict_jail_paths(const Jail& jail, const std::string& socket_folder) {
  const HostFacts host = host_facts();
  const uint64_t every_right = (host.landlock_covers_truncation() ? landlock::kTruncate : landlock::kRefer) * 2 - 1;
  constexpr uint64_t kExecute = 1;
  const LandlockDomain domain(
      {.handled = (every_right & ~kExecute) | (host.landlock_covers_unix_sockets() ? landlock::kResolveUnix : 0),
       .scoped = host.landlock_scopes_signals() ? landlock::kScopeSignal | landlock::kScopeAbstractUnixSocket : 0});
  const auto grant = [&](const std::string& path, uint64_t access) {
    const UniqueFd target(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (target && !domain.grant(target.get(), access)) domain.grant(target.get(), access & landlock::kFileRights);
  };
  for (const std::string& path : jail.readable) grant(path, landlock::kReadFile | landlock::kReadDir);
  for (const std::string& path : jail.devices) grant(path, landlock::kReadFile | landlock::kWriteFile);
  if (!socket_folder.empty()) grant(socket_folder, landlock::kMakeSock | landlock::kResolveUnix);
  for (int file = 3; file < static_cast<int>(jail.files.size()); ++file)
    domain.grant(file, (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR ? landlock::kFileRights : landlock::kReadFile);
  if (!domain.enter()) fail_to("use Landlock");
}

/// Holds where there are no namespaces too. The monitors add their own, longer filters.
std::vector<sock_filter> jail_filter(bool allows_unix_sockets) {
  constexpr sock_filter kRefuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
  std::vector<sock_filter> program = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
                                      kRefuse,
                                      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 0x40000000, 0, 1),  // The x32 calls.
                                      kRefuse};
  const auto refuse = [&](uint32_t call) {
    program.insert(program.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), kRefuse});
  };
  // Landlock does not cover changes of mode, owner, times and attributes, nor the keyrings.
  for (const uint32_t call :
       {SYS_socketpair, SYS_io_uring_setup, SYS_keyctl, SYS_add_key, SYS_request_key, SYS_truncate, SYS_fchmod,
        SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr,
        SYS_lremovexattr, SYS_fremovexattr, SYS_utimensat})
    refuse(call);
#ifdef __x86_64__
  constexpr int kFchmodat2 = 452;
  constexpr int kSetxattrat = 463;
  constexpr int kRemovexattrat = 466;
  constexpr int kFileSetattr = 469;
  for (const uint32_t call : {SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat, kFchmodat2,
                              kSetxattrat, kRemovexattrat, kFileSetattr})
    refuse(call);
#endif
  if (allows_unix_sockets) {
    program.insert(program.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_UNIX, 1, 0), kRefuse});
  } else {
    refuse(SYS_socket);
  }
  program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  return program;
}

void enter_jail(const Jail& jail, int parent, bool has_namespaces, uid_t user, gid_t group) {
  pollfd parent_gone{parent, POLLIN, 0};
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&parent_gone, 1, 0) != 0) _exit(1);
  setsid();
  renumber_files(jail.files);
  must(chdir("/"), "leave the working folder");
  std::string socket_folder;
  if (jail.make_socket_folder) {
    if (!has_namespaces) throw Error("this engine needs user namespaces");
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", cat("1 ", user, " 1"));
    write_setting("/proc/self/gid_map", cat("1 ", group, " 1"));
    socket_folder = jail.make_socket_folder();
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  forbid_new_privileges();
  restrict_jail_paths(jail, socket_folder);
  if (!keep_only(jail.wants_namespaces ? 0 : command_capabilities(user == 0))) fail_to("drop capabilities");
  must(load_filter_without_listener(jail_filter(!socket_folder.empty())), "load a seccomp filter");
}

}  // namespace

JailedProcess::JailedProcess(const Jail& jail, const std::function<void()>& body) {
  constexpr long kNamespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC;
  const UniqueFd self(must(syscall(SYS_pidfd_open, getpid(), 0), "watch this process"));
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (jail.wants_namespaces) pid_ = static_cast<pid_t>(syscall(SYS_clone, kNamespaces | SIGCHLD, 0, 0, 0, 0));
  const bool has_namespaces = pid_ >= 0;
  if (!has_namespaces) pid_ = must(fork(), "start a process");
  if (pid_ == 0) {
    try {
      enter_jail(jail, self.get(), has_namespaces, user, group);
      body();
      _exit(0);
    } catch (const std::exception& error) {
      tell(error.what());
      _exit(1);
    }
  }
  pidfd_ = UniqueFd(syscall(SYS_pidfd_open, pid_, 0));
  if (pidfd_) return;
  const int code = errno;
  ::kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  fail_to("watch a process", code);
}

void JailedProcess::kill() const { syscall(SYS_pidfd_send_signal, pidfd_.get(), SIGKILL, nullptr, 0); }

void JailedProcess::end() {
  if (pid_ <= 0) return;
  kill();
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  pid_ = -1;
}

}  // namespace policyc
