#include "runtime/supervisor/host_calls.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/sandbox/process_tree.h"

namespace policyc {

Reply handle_process_call(Guard& guard, const Call& call, int index) {
  const pid_t target = call.int_arg(index);
  if (target == 0 || is_command_thread(target)) return Reply::leave_to_landlock();
  if (target > 0 && getpgid(target) < 0) return Reply::failure(ESRCH);
  return guard.deny(DenialKind::kSyscall, cat("on process ", target),
                    {Decision::kDeny, "it is outside the sandbox", std::string(kBuiltIn)}, EPERM);
}

Reply handle_kill(Guard& guard, const Call& call) {
  const pid_t target = call.int_arg(0);
  const int number = call.int_arg(1);
  if (target > 0) return number == 0 ? Reply::leave_to_landlock() : handle_process_call(guard, call, 0);
  if (number < 0 || number >= NSIG) return Reply::failure(EINVAL);
  const pid_t group = target == 0 ? getpgid(call.thread()) : -target;
  const auto caller = static_cast<pid_t>(status_number(call.status(), "Tgid", 10));
  bool any = false;
  for (const pid_t pid : command_processes()) {
    if (target == -1 ? pid != caller : getpgid(pid) == group) any = kill(pid, number) == 0 || any;
  }
  return Reply::failure(any ? 0 : ESRCH);
}

Reply handle_setpgid(Guard& guard, const Call& call) {
  const pid_t group = call.int_arg(1);
  const auto is_member = [group](pid_t pid) { return getpgid(pid) == group; };
  if (group < 0 || group == getpgid(getppid()) || is_command_thread(group) ||
      std::ranges::any_of(command_processes(), is_member)) {
    return Reply::leave_to_landlock();
  }
  return guard.deny(DenialKind::kSyscall, "setpgid",
                    {Decision::kDeny, "that group is outside the sandbox", std::string(kBuiltIn)}, EPERM);
}

std::optional<Reply> open_pseudo_terminal(Guard& guard, const PinnedFile& file, int flags) {
  const bool is_multiplexer = file.path == "/dev/ptmx" || file.path == "/dev/pts/ptmx";
  if (!S_ISCHR(file.status.st_mode) || (!is_multiplexer && !guard.is_own_terminal(file.status))) return std::nullopt;
  UniqueFd opened(open(is_multiplexer ? "/dev/ptmx" : path_through(file.handle).c_str(),
                       (flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY | O_CLOEXEC));
  if (opened && is_multiplexer) {
    const UniqueFd other_end(ioctl(opened.get(), TIOCGPTPEER, O_PATH | O_CLOEXEC));
    guard.note_own_terminal(other_end.get());
  }
  return Reply::opened(std::move(opened), (flags & O_CLOEXEC) != 0);
}

Reply open_for_reading(Guard& guard, const Call& call, const NamedPath& path, int flags) {
  const Result<PinnedFile> file = path.text.empty() ? Errno{ENOENT} : pin_file(call, path, (flags & O_NOFOLLOW) == 0);
  if (!file || !file->path.starts_with('/')) return Reply::leave_to_landlock();
  const Verdict verdict = guard.files().read(file->path);
  if (!verdict.allowed()) return guard.deny(DenialKind::kRead, file->path, verdict);

  // What these three give depends on who opens them. A name that has been removed cannot be judged.
  const bool is_special = is_within(file->path, "/proc") || is_within(file->path, "/sys") ||
                          (is_within(file->path, "/dev") && !is_within(file->path, "/dev/shm"));
  const mode_t type = file->status.st_mode & S_IFMT;
  if (is_special || file->path.ends_with(" (deleted)") || (type != S_IFREG && type != S_IFDIR && type != S_IFIFO) ||
      guard.is_granted_reading(file->path) || !call.is_waiting()) {
    return Reply::leave_to_landlock();
  }
  const int kept = flags & (O_NONBLOCK | O_DIRECTORY | O_NOATIME | O_DIRECT);
  const auto reopen = [&] { return open(path_through(file->handle).c_str(), O_RDONLY | O_CLOEXEC | kept); };
  return Reply::opened(UniqueFd(type == S_IFIFO ? call.wait_for(reopen) : reopen()), (flags & O_CLOEXEC) != 0);
}

}  // namespace policyc
