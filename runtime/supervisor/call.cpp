#include "runtime/supervisor/call.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "runtime/supervisor/workers.h"

namespace policyc {
namespace {

constexpr int kRestartOrInterrupt = 512;  // The kernel's ERESTARTSYS.
constexpr size_t kSmallestPage = 4096;

/// The kernel finds a descriptor before it makes a file, so a program that tries again after EMFILE expects none.
void take_back_new_entry(const Reply& reply) {
  struct stat made {};
  struct stat now {};
  if (reply.made_in && fstat(reply.file.get(), &made) == 0 &&
      fstatat(reply.made_in.get(), reply.made_as.c_str(), &now, AT_SYMLINK_NOFOLLOW) == 0 &&
      made.st_ino == now.st_ino) {
    unlinkat(reply.made_in.get(), reply.made_as.c_str(), 0);
  }
}

/// Older Docker profiles refuse process_vm_readv. This file is subject to the same check, that for tracing.
ssize_t read_through_proc(pid_t thread, uint64_t address, std::string& bytes) {
  const int refusal = errno;
  const UniqueFd memory(open(cat("/proc/", thread, "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory) {
    errno = refusal;
    return -1;
  }
  return std::max<ssize_t>(pread(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)), 0);
}

/// Opening these costs more than using them, so each worker keeps those of its last caller. Each is bound to the thread
/// and not to its number, and the kernel checks access at each use. So one that is out of date can only fail.
struct CallerHandles {
  pid_t thread = 0;
  UniqueFd folder;  ///< In /proc.
  UniqueFd status;
  UniqueFd process;  ///< A pidfd.
};

CallerHandles& handles_of(pid_t thread) {
  thread_local CallerHandles last;
  if (last.thread != thread) last = {thread};
  return last;
}

/// Only the first workers keep them between calls. A burst of blocked calls leaves hundreds of workers behind, whose
/// handles would use up the descriptors for good.
void drop_handles_of_late_worker() {
  constexpr int kKeepingWorkers = 8;
  static std::atomic<int> workers = 0;
  thread_local const bool keeps = workers.load() < kKeepingWorkers && ++workers <= kKeepingWorkers;
  if (!keeps) handles_of(0);
}

/// What `use` returns for the `kept` handle, or if that is negative, for a fresh one.
template <typename Open, typename Use>
long use_kept(UniqueFd& kept, Open open_afresh, Use use) {
  if (const long result = kept ? use(kept.get()) : -1; result >= 0) return result;
  kept.reset();
  kept = UniqueFd(open_afresh());
  return kept ? use(kept.get()) : -1;
}

}  // namespace

Result<std::string> Call::read_bytes(uint64_t address, size_t size) const {
  std::string bytes(size, '\0');
  const iovec local{bytes.data(), size};
  const iovec remote{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  ssize_t copied = process_vm_readv(thread(), &local, 1, &remote, 1, 0);
  if (copied < 0 && (errno == EPERM || errno == ENOSYS)) copied = read_through_proc(thread(), address, bytes);
  if (copied != static_cast<ssize_t>(size)) return Errno{copied < 0 ? errno : EFAULT};
  return bytes;
}

Result<std::string> Call::read_string(uint64_t address) const {
  std::string text;
  // Most paths are short. No piece crosses into another page, which may be unmapped.
  for (size_t wanted = 256; text.size() < PATH_MAX; wanted = kSmallestPage) {
    const uint64_t next = address + text.size();
    Result<std::string> piece = read_bytes(next, std::min(wanted, kSmallestPage - next % kSmallestPage));
    if (!piece) return piece;
    const size_t end = piece->find('\0');
    text.append(*piece, 0, end);
    if (end != std::string::npos && text.size() < PATH_MAX) return text;
  }
  return Errno{ENAMETOOLONG};
}

Result<UniqueFd> Call::locate(int fd) const {
  const std::string link = fd == AT_FDCWD ? "cwd" : cat("fd/", fd);
  UniqueFd handle(use_kept(
      handles_of(thread()).folder, [&] { return open(cat("/proc/", thread()).c_str(), O_PATH | O_CLOEXEC); },
      [&](int folder) { return openat(folder, link.c_str(), O_PATH | O_CLOEXEC); }));
  if (handle) return handle;
  if (errno == EACCES && fd != AT_FDCWD) return borrow(fd);  // A non-dumpable caller's list of files belongs to root.
  return Errno{errno == ENOENT ? EBADF : errno};
}

Result<UniqueFd> Call::borrow(int fd) const {
  constexpr int kOfThread = O_EXCL;  // PIDFD_THREAD, from Linux 6.9.
  const auto open_own = [&] {
    const long own = syscall(SYS_pidfd_open, thread(), kOfThread);
    return own >= 0 ? own : syscall(SYS_pidfd_open, thread(), 0);
  };
  const auto take = [fd](int process) { return syscall(SYS_pidfd_getfd, process, fd, 0); };
  UniqueFd& kept = handles_of(thread()).process;
  UniqueFd file(use_kept(kept, open_own, take));
  if (file) return file;
  if (kept) return Errno{};
  // This one is not kept, as it would outlast the thread, whose number could pass to another process.
  const UniqueFd leader(syscall(SYS_pidfd_open, status_number(status(), "Tgid", 10), 0));
  if (leader) file = UniqueFd(take(leader.get()));
  if (!file) return Errno{};
  return file;
}

std::string Call::status() const {
  Result<std::string> text = read_file(cat("/proc/", thread(), "/status"), 1 << 20);
  return text ? std::move(*text) : std::string();
}

std::optional<mode_t> Call::creation_mask() const {
  std::array<char, 128> head{};
  const long size = use_kept(
      handles_of(thread()).status,
      [&] { return open(cat("/proc/", thread(), "/status").c_str(), O_RDONLY | O_CLOEXEC); },
      [&](int file) { return pread(file, head.data(), head.size() - 1, 0); });
  if (size <= 0) return std::nullopt;
  return static_cast<mode_t>(status_number(head.data(), "Umask", 8));
}

uint64_t status_number(std::string_view status, std::string_view field, int base) {
  const std::string label = cat('\n', field, ":\t");
  const size_t at = status.find(label);
  uint64_t value = 0;
  if (at != std::string_view::npos) std::from_chars(status.data() + at + label.size(), status.end(), value, base);
  return value;
}

bool Call::is_waiting() const { return ioctl(listener_, SECCOMP_IOCTL_NOTIF_ID_VALID, &notification_.id) == 0; }

bool Call::has_pending_signal() const {
  const std::string text = status();
  // The restart code would reach a thread that has no signal to handle as an errno. For a signal to the whole process
  // the kernel wakes one thread, and a caller that it has woken waits on uninterruptibly.
  const bool was_woken = text.find("\nState:\tD") != std::string::npos;
  const uint64_t pending = status_number(text, "SigPnd", 16) | (was_woken ? status_number(text, "ShdPnd", 16) : 0);
  return (pending & ~status_number(text, "SigBlk", 16)) != 0;
}

long Call::wait_for(const std::function<long()>& attempt) const {
  drop_handles_of_late_worker();
  const BlockingSection blocking;
  for (;;) {
    const long result = attempt();
    if (result >= 0 || errno != EINTR) return result;
    if (!is_waiting() || has_pending_signal()) {
      errno = kRestartOrInterrupt;
      return -1;
    }
  }
}

void Call::answer(Reply reply) const {
  seccomp_notif_resp response{.id = notification_.id, .error = -reply.error};
  if (reply.kind == Reply::Kind::kContinue) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  if (reply.kind == Reply::Kind::kFile) {
    seccomp_notif_addfd transfer{.id = notification_.id,
                                 .srcfd = static_cast<uint32_t>(reply.file.get()),
                                 .newfd_flags = reply.close_on_exec ? uint32_t{O_CLOEXEC} : 0};
    int fd = -1;
    do {
      fd = ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &transfer);
    } while (fd < 0 && errno == EINTR);
    response.error = fd < 0 ? -errno : 0;
    if (response.error == -EMFILE) take_back_new_entry(reply);
    response.val = std::max(fd, 0);
    // Our copy goes before the caller runs on. Otherwise it could keep a lock held, or make an exec fail with ETXTBSY.
    reply.file.reset();
  }
  while (ioctl(listener_, SECCOMP_IOCTL_NOTIF_SEND, &response) < 0 && errno == EINTR) {
  }
  drop_handles_of_late_worker();
}

}  // namespace policyc
