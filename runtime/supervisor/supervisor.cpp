#include "runtime/supervisor/supervisor.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "runtime/supervisor/entry_calls.h"
#include "runtime/supervisor/host_calls.h"
#include "runtime/supervisor/metadata_calls.h"
#include "runtime/supervisor/open_calls.h"
#include "runtime/supervisor/process_calls.h"

namespace policyc {
namespace {

constexpr int kSysFchmodat2 = 452;

/// utimensat and futimesat take a null path to mean the descriptor itself.
Subject subject_of_times(const Call& call, int flags) {
  const bool by_descriptor = call.arg(1) == 0 && call.int_arg(0) != AT_FDCWD;
  return by_descriptor ? Subject::open_file(call.int_arg(0)) : Subject::at(call.int_arg(0), call.arg(1), flags);
}

}  // namespace

Reply Supervisor::handle(const Call& call) {
  if (const std::optional<RefusedCall> refused = guard_.plan().seccomp.refusal(call.data())) {
    if (refused->quiet) return Reply::failure(refused->error);
    return guard_.deny(DenialKind::kSyscall, refused->name, refused->verdict, refused->error);
  }

  const auto in_hand = guard_.begin_call();
  Guard& g = guard_;
  const auto arg = [&](int index) { return call.arg(index); };
  const auto num = [&](int index) { return call.int_arg(index); };
  const auto at = [&](int index) { return PathArgument{num(index), arg(index + 1)}; };
  const Subject by_fd = Subject::open_file(num(0));
  const Subject by_path = Subject::at(AT_FDCWD, arg(0));
  const Subject by_link = Subject::at(AT_FDCWD, arg(0), AT_SYMLINK_NOFOLLOW);

  // clang-format off
  switch (call.data().nr) {
    case SYS_openat:       return handle_open(g, call, num(0), arg(1), num(2), num(3));
    case SYS_openat2:      return handle_openat2(g, call);
    case SYS_truncate:     return handle_truncate(g, call);
    case SYS_mkdirat:      return handle_mkdir(g, call, at(0), num(2));
    case SYS_mknodat:      return handle_mknod(g, call, at(0), num(2));
    case SYS_symlinkat:    return handle_symlink(g, call, arg(0), at(1));
    case SYS_unlinkat:     return handle_unlink(g, call, at(0), num(2));
    case SYS_linkat:       return handle_link(g, call, at(0), at(2), num(4));
    case SYS_renameat:     return handle_rename(g, call, at(0), at(2), 0);
    case SYS_renameat2:    return handle_rename(g, call, at(0), at(2), num(4));
    case SYS_fchmod:       return handle_chmod(g, call, by_fd, num(1));
    case SYS_fchmodat:     return handle_chmod(g, call, Subject::at(num(0), arg(1)), num(2));
    case kSysFchmodat2:    return handle_chmod(g, call, Subject::at(num(0), arg(1), num(3)), num(2));
    case SYS_fchown:       return handle_chown(g, call, by_fd, num(1), num(2));
    case SYS_fchownat:     return handle_chown(g, call, Subject::at(num(0), arg(1), num(4)), num(2), num(3));
    case SYS_utimensat:    return handle_times(g, call, subject_of_times(call, num(3)), arg(2), TimeFormat::kNanoseconds);
    case SYS_setxattr:     return handle_setxattr(g, call, by_path);
    case SYS_lsetxattr:    return handle_setxattr(g, call, by_link);
    case SYS_fsetxattr:    return handle_setxattr(g, call, by_fd);
    case SYS_removexattr:  return handle_removexattr(g, call, by_path);
    case SYS_lremovexattr: return handle_removexattr(g, call, by_link);
    case SYS_fremovexattr: return handle_removexattr(g, call, by_fd);
    case SYS_ioctl:        return num(1) == FIOASYNC ? handle_async_ioctl(g, call) : handle_flags_ioctl(g, call);
    case SYS_fcntl:        return handle_async_fcntl(g, call);
    case SYS_prlimit64:    return handle_prlimit(g, call);
    case SYS_connect:      return sockets_.connect(call);
    case SYS_bind:         return sockets_.bind(call);
    case SYS_listen:       return sockets_.listen(call);
    case SYS_socket:       return sockets_.socket(call);
    case SYS_prctl:                                   // The supervisor could not read a process that is not dumpable.
    case SYS_setsockopt:   return Reply::outcome(0);  // SO_REUSEPORT would take connections from the host's servers.
    case SYS_setpgid:      return handle_setpgid(g, call);
    case SYS_kill:         return handle_kill(g, call);
    case SYS_setpriority: case SYS_ioprio_set:
                           return handle_process_call(g, call, 1);
    case SYS_tkill: case SYS_tgkill: case SYS_rt_sigqueueinfo: case SYS_rt_tgsigqueueinfo: case SYS_sched_setaffinity:
    case SYS_sched_setparam: case SYS_sched_setscheduler: case SYS_sched_setattr:
                           return handle_process_call(g, call, 0);
#ifdef SYS_open  // arm64 has only the calls above.
    case SYS_open:         return handle_open(g, call, AT_FDCWD, arg(0), num(1), num(2));
    case SYS_creat:        return handle_open(g, call, AT_FDCWD, arg(0), O_CREAT | O_WRONLY | O_TRUNC, num(1));
    case SYS_mkdir:        return handle_mkdir(g, call, {AT_FDCWD, arg(0)}, num(1));
    case SYS_mknod:        return handle_mknod(g, call, {AT_FDCWD, arg(0)}, num(1));
    case SYS_symlink:      return handle_symlink(g, call, arg(0), {AT_FDCWD, arg(1)});
    case SYS_unlink:       return handle_unlink(g, call, {AT_FDCWD, arg(0)}, 0);
    case SYS_rmdir:        return handle_unlink(g, call, {AT_FDCWD, arg(0)}, AT_REMOVEDIR);
    case SYS_link:         return handle_link(g, call, {AT_FDCWD, arg(0)}, {AT_FDCWD, arg(1)}, 0);
    case SYS_rename:       return handle_rename(g, call, {AT_FDCWD, arg(0)}, {AT_FDCWD, arg(1)}, 0);
    case SYS_chmod:        return handle_chmod(g, call, by_path, num(1));
    case SYS_chown:        return handle_chown(g, call, by_path, num(1), num(2));
    case SYS_lchown:       return handle_chown(g, call, by_link, num(1), num(2));
    case SYS_utime:        return handle_times(g, call, by_path, arg(1), TimeFormat::kSeconds);
    case SYS_utimes:       return handle_times(g, call, by_path, arg(1), TimeFormat::kMicroseconds);
    case SYS_futimesat:    return handle_times(g, call, subject_of_times(call, 0), arg(2), TimeFormat::kMicroseconds);
#endif
    default:               return Reply::failure(ENOSYS);
  }
  // clang-format on
}

}  // namespace policyc
