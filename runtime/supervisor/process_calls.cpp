#include "runtime/supervisor/process_calls.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/sandbox/process_tree.h"
#include "runtime/supervisor/host_calls.h"

namespace policyc {
namespace {

Reply refuse_process_call(Guard& guard, const std::string& name, std::string_view reason) {
  return guard.deny(DenialKind::kSyscall, name, {Decision::kDeny, std::string(reason), std::string(kBuiltIn)}, EPERM);
}

Reply change_signalling(Guard& guard, const Call& call, const std::string& name, bool turns_on,
                        const std::function<int(int fd)>& change) {
  const Result<UniqueFd> file = call.borrow(call.int_arg(0));
  if (!file) return Reply::failure(file.error());
  if (turns_on && isatty(file->get()) != 0) {
    return refuse_process_call(guard, name, "a terminal would signal processes outside the sandbox");
  }
  return call.is_waiting() ? Reply::outcome(change(file->get())) : Reply::failure(ESRCH);
}

}  // namespace

Reply handle_prlimit(Guard& guard, const Call& call) {
  if (call.arg(2) == 0) return Reply::leave_to_landlock();
  const pid_t pid = call.int_arg(0);
  if (is_command_thread(pid)) return Reply::leave_to_landlock();
  if (getpgid(pid) < 0) return Reply::failure(errno);
  if (!is_supervisor_thread(std::to_string(pid))) return handle_process_call(guard, call, 0);
  return refuse_process_call(guard, "prlimit64(supervisor)", "the supervisor's limits cannot be changed");
}

Reply handle_async_fcntl(Guard& guard, const Call& call) {
  const int command = call.int_arg(1);
  const int value = call.int_arg(2);
  if (command == F_SETOWN) return handle_process_call(guard, call, 2);
  if (command != F_SETFL && command != F_SETSIG) return Reply::failure(EINVAL);
  return change_signalling(guard, call, command == F_SETFL ? "fcntl(O_ASYNC)" : "fcntl(F_SETSIG)", value != 0,
                           [&](int fd) { return fcntl(fd, command, value); });
}

Reply handle_async_ioctl(Guard& guard, const Call& call) {
  const Result<int> on = call.read<int>(call.arg(2));
  if (!on) return Reply::failure(on.error());
  return change_signalling(guard, call, "ioctl(FIOASYNC)", *on != 0, [&](int fd) { return ioctl(fd, FIOASYNC, &*on); });
}

}  // namespace policyc
