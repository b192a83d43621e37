#include "runtime/supervisor/open_calls.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/sandbox/process_tree.h"
#include "runtime/supervisor/host_calls.h"

namespace policyc {
namespace {

/// open() ignores any other bit, and openat2() refuses it.
constexpr int kKnownOpenFlags = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                                O_ASYNC | O_DIRECT | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | O_TMPFILE;

/// The files of its own processes that a debugger, a browser or a threading library writes to.
bool is_writable_process_file(std::string_view path) {
  constexpr std::array<std::string_view, 5> kNames = {"mem", "comm", "oom_score_adj", "coredump_filter", "clear_refs"};
  const std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() != 3 && (parts.size() != 5 || parts[2] != "task")) return false;
  if (parts[1].find_first_not_of("0123456789") != std::string_view::npos) return false;
  return std::ranges::count(kNames, parts.back()) > 0 && is_command_thread(std::stoi(std::string(parts[1])));
}

/// The errno with which openat2 turns down these arguments, or 0. What a later kernel adds is turned down as an earlier
/// one would, since the supervisor could only ignore it.
int objection_to_open_how(const Call& call, const open_how& how) {
  constexpr uint64_t kLongestOpenHow = 4096;
  constexpr int kOpenFlagBits = 23;  // The last is that of O_TMPFILE.
  if (call.arg(3) > kLongestOpenHow) return E2BIG;
  if (call.arg(3) > sizeof how) {
    const Result<std::string> rest = call.read_bytes(call.arg(2) + sizeof how, call.arg(3) - sizeof how);
    if (!rest) return rest.error();
    if (rest->find_first_not_of('\0') != std::string::npos) return E2BIG;
  }
  if (how.flags >> kOpenFlagBits != 0) return EINVAL;
  // The kernel checks the rest before it finds that there is no such folder.
  const UniqueFd nothing(syscall(SYS_openat2, -1, "x", &how, sizeof how));
  return errno == EBADF ? 0 : errno;
}

/// After a slash a link has to lead to a folder, which no open can make or change.
bool is_link_to_follow(const Result<PinnedEntry>& entry) {
  if (!entry || entry->trailing_slash) return false;
  const std::optional<struct stat>& status = entry->status;
  return status && S_ISLNK(status->st_mode);
}

class OpenCall {
 public:
  OpenCall(Guard& guard, const Call& call, NamedPath path, int flags, mode_t mode)
      : guard_(guard), call_(call), path_(std::move(path)), flags_(flags & kKnownOpenFlags), mode_(mode & 07777) {}

  Reply run() const {
    if ((has(O_CREAT) || has(O_TMPFILE)) && guard_.grants_root(mode_))
      return guard_.deny_set_id(describe_path(call_, path_));
    if (has(O_TMPFILE)) return open_unnamed();
    if (!has(O_CREAT) && !changes_existing()) return guard_.shares_host() ? read_existing() : trace_read();
    Result<PinnedEntry> entry = pin_entry(call_, path_);
    const bool follows = !has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL);
    if (is_link_to_follow(entry) && follows) {
      const Result<PinnedFile> file = pin_file(call_, path_, true);
      if (file) return open_through_link(*file);
      if (file.error() != ENOENT || path_.resolve != 0) return unresolved(file.error());
      // The link dangles, and O_CREAT makes its target. The walk above has shown that the chain ends.
      for (int hop = 0; hop < 40 && is_link_to_follow(entry); ++hop) entry = pin_link_target(call_, *entry);
    }
    if (!entry && entry.error() == EACCES && follows) {  // As in the /proc/self/fd of a non-dumpable caller.
      if (const Result<PinnedFile> file = pin_file(call_, path_, true)) return open_through_link(*file);
    }
    return entry ? open_entry(*entry) : unresolved(entry.error());
  }

 private:
  bool has(int flags) const { return (flags_ & flags) == flags; }
  bool changes_existing() const { return (flags_ & O_ACCMODE) != O_RDONLY || has(O_TRUNC); }

  /// Before ABI 3, Landlock takes a truncating open for a read unless it also asks to write.
  bool landlock_covers_it() const {
    const int access = flags_ & O_ACCMODE;
    return guard_.plan().host.landlock_covers_truncation() || !has(O_TRUNC) || access == O_WRONLY || access == O_RDWR;
  }

  /// For an open that will fail or change nothing. The kernel knows best which.
  Reply leave_to_kernel(int otherwise) const {
    return landlock_covers_it() ? Reply::leave_to_landlock() : Reply::failure(otherwise);
  }

  Reply unresolved(int error) const {
    guard_.explain_failure(call_, path_, error);
    return leave_to_kernel(error);
  }

  Reply read_existing() const {
    return guard_.shares_host() ? open_for_reading(guard_, call_, path_, flags_) : Reply::leave_to_landlock();
  }

  /// The kernel opens a device, as /dev/tty means the terminal of whoever does.
  Reply open_device() const {
    const Result<PinnedFile> file = guard_.shares_host() ? pin_file(call_, path_, true) : Errno{ENODEV};
    std::optional<Reply> terminal = file ? open_pseudo_terminal(guard_, *file, flags_) : std::nullopt;
    return terminal ? std::move(*terminal) : leave_to_kernel(EACCES);
  }

  Reply trace_read() const {
    const std::string target = describe_path(call_, path_);
    const Verdict verdict = guard_.files().read(target);
    struct stat status {};
    const bool is_absent = !verdict.allowed() && lstat(target.c_str(), &status) < 0 && errno == ENOENT;
    if (!verdict.allowed() && !is_absent) guard_.deny(DenialKind::kRead, target, verdict);
    return Reply::leave_to_landlock();
  }

  Reply open_entry(PinnedEntry& entry) const {
    if (entry.trailing_slash) return leave_to_kernel(EISDIR);
    if (!entry.status && !has(O_CREAT)) return Reply::failure(ENOENT);
    if (entry.status) {
      if (has(O_CREAT | O_EXCL)) return Reply::failure(EEXIST);
      if (S_ISDIR(entry.status->st_mode) || has(O_DIRECTORY)) return leave_to_kernel(EISDIR);
      if (S_ISLNK(entry.status->st_mode)) return Reply::failure(ELOOP);
      if (!changes_existing()) return read_existing();
    }
    if (!may_be_process_file(entry.path)) {
      const Verdict verdict = guard_.files().write(entry.path);
      if (!verdict.allowed()) {
        std::optional<Reply> reply = guard_.git().open(entry, flags_);
        return reply ? std::move(*reply) : guard_.deny_write(entry.path, verdict);
      }
      if (!entry.status && guard_.must_record(entry.path)) return create_recorded(entry);
      const bool is_device = entry.status && S_ISCHR(entry.status->st_mode);
      if (is_device) return open_device();
      if (!entry.status && is_within(entry.path, "/dev/pts")) return leave_to_kernel(EACCES);
      if (landlock_covers_it() && guard_.is_granted(parent_of(entry.path))) return Reply::leave_to_landlock();
    }
    if (entry.status) return open_existing(entry, *entry.status);
    Reply reply = perform_creation([&] { return open_pinned(entry, flags_); });
    return has(O_EXCL) ? with_new_entry(std::move(reply), entry) : std::move(reply);
  }

  int open_pinned(const PinnedEntry& entry, int flags) const {
    const mode_t mode = (flags & O_CREAT) != 0 ? mode_ : 0;
    return open_without_links(entry.parent.get(), entry.name, flags | O_NOCTTY, mode).release();
  }

  /// If the file has gone since, as lock files do, O_CREAT would make another unrecorded and with a stale umask. The
  /// flag stays for another user's file, which in a sticky folder the kernel then refuses.
  Reply open_existing(PinnedEntry& entry, const struct stat& status) const {
    const int flags = status.st_uid == geteuid() ? flags_ & ~O_CREAT : flags_;
    Reply reply = perform(S_ISFIFO(status.st_mode), [&] { return open_pinned(entry, flags); });
    if (reply.error != ENOENT) return reply;
    entry.status.reset();
    return open_entry(entry);
  }

  /// With O_EXCL, since another program may have taken a name in /tmp since it was found to be free.
  Reply create_recorded(PinnedEntry& entry) const {
    Reply reply =
        perform_creation([&] { return guard_.create(entry, [&] { return open_pinned(entry, flags_ | O_EXCL); }); });
    return reply.error == EEXIST && !has(O_EXCL) ? run() : with_new_entry(std::move(reply), entry);
  }

  static Reply with_new_entry(Reply reply, PinnedEntry& entry) {
    reply.made_in = std::move(entry.parent);
    reply.made_as = std::move(entry.name);
    return reply;
  }

  Reply open_through_link(const PinnedFile& file) const {
    const mode_t type = file.status.st_mode & S_IFMT;
    if (!changes_existing() || type == S_IFDIR || type == S_IFLNK) return leave_to_kernel(EISDIR);
    if (guard_.is_granted(file.status) || !file.path.starts_with('/')) return leave_to_kernel(EACCES);
    const Verdict verdict = type == S_IFCHR ? guard_.files().write(file.path) : guard_.judge(file);
    if (!verdict.allowed()) return guard_.deny_write(file.path, verdict);
    // A file with no name passes the judge wherever it was. If that was not a writable place, it is Landlock's to
    // refuse.
    if (type == S_IFCHR) return open_device();
    if (!guard_.files().write(file.path).allowed()) return leave_to_kernel(EACCES);
    if (landlock_covers_it() && guard_.is_granted(parent_of(file.path))) return Reply::leave_to_landlock();
    const int flags = (flags_ & ~O_CREAT) | O_NOCTTY | O_CLOEXEC;
    return perform(type == S_IFIFO, [&] { return open(path_through(file.handle).c_str(), flags); });
  }

  Reply open_unnamed() const {
    const Result<PinnedFile> folder = pin_file(call_, path_, !has(O_NOFOLLOW));
    if (!folder) return unresolved(folder.error());
    if (!S_ISDIR(folder->status.st_mode) || path_.text.empty()) return leave_to_kernel(ENOTDIR);
    // Programs that are refused go on to try a named file, and that denial says more.
    if (!guard_.files().write_folder(folder->path).allowed() && !guard_.files().is_shared_entry(folder->path + "/x"))
      return Reply::failure(EOPNOTSUPP);
    if (landlock_covers_it() && guard_.is_granted(folder->path)) return Reply::leave_to_landlock();
    return perform_creation([&] { return openat(folder->handle.get(), ".", flags_ | O_CLOEXEC, mode_); });
  }

  static bool may_be_process_file(const std::string& path) {
    return path.starts_with("/proc/") && is_writable_process_file(path);
  }

  Reply perform_creation(const std::function<long()>& create_it) const {
    const ThreadUmask mask = guard_.adopt_umask(call_);
    return perform(false, create_it);
  }

  Reply perform(bool may_block, const std::function<long()>& open_it) const {
    if (!call_.is_waiting()) return Reply::failure(ESRCH);
    return Reply::opened(UniqueFd(may_block ? call_.wait_for(open_it) : open_it()), has(O_CLOEXEC));
  }

  Guard& guard_;
  const Call& call_;
  NamedPath path_;
  int flags_;
  mode_t mode_;
};

}  // namespace

Reply handle_open(Guard& guard, const Call& call, int folder, uint64_t path, int flags, mode_t mode) {
  if ((flags & O_PATH) != 0) return Reply::leave_to_landlock();  // The kernel ignores the other flags.
  // Landlock checks nothing for this mode, which is enough for the ioctls of any of the host's devices.
  if (guard.shares_host() && (flags & O_ACCMODE) == O_ACCMODE) return Reply::failure(EINVAL);
  Result<NamedPath> named = read_path(call, folder, path);
  if (!named) return Reply::failure(named.error());
  return OpenCall(guard, call, std::move(*named), flags, mode).run();
}

Reply handle_openat2(Guard& guard, const Call& call) {
  // Its arguments are in memory, where they could turn into ones that Landlock does not cover. Callers fall back to
  // openat.
  if (!guard.plan().host.landlock_covers_truncation() || guard.grants_root(S_ISUID) || guard.shares_host())
    return Reply::failure(ENOSYS);
  const Result<open_how> how = call.read<open_how>(call.arg(2));
  Result<NamedPath> named = read_path(call, call.int_arg(0), call.arg(1));
  if (!how || !named || call.arg(3) < sizeof(open_how) || (how->flags & O_PATH) != 0) return Reply::leave_to_landlock();
  const bool writes = (how->flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0;
  if (const int error = writes ? objection_to_open_how(call, *how) : 0; error != 0) return Reply::failure(error);
  named->resolve = how->resolve & ~uint64_t{RESOLVE_CACHED};
  return OpenCall(guard, call, std::move(*named), static_cast<int>(how->flags), static_cast<mode_t>(how->mode)).run();
}

Reply handle_truncate(Guard& guard, const Call& call) {
  const Result<NamedPath> named = read_path(call, AT_FDCWD, call.arg(0));
  if (!named || named->text.empty()) return Reply::failure(named ? ENOENT : named.error());
  const Result<PinnedFile> file = pin_file(call, *named, true);
  if (!file) {
    guard.explain_failure(call, *named, file.error());
    return Reply::failure(file.error());
  }
  if (!S_ISREG(file->status.st_mode)) return Reply::failure(S_ISDIR(file->status.st_mode) ? EISDIR : EINVAL);
  if (const Verdict verdict = guard.judge(*file); !verdict.allowed()) return guard.deny_write(file->path, verdict);
  if (!call.is_waiting()) return Reply::failure(ESRCH);
  const auto size = static_cast<off_t>(call.arg(1));
  rlimit limit{};
  if (size > file->status.st_size && prlimit(call.thread(), RLIMIT_FSIZE, nullptr, &limit) == 0 &&
      call.arg(1) > limit.rlim_cur) {
    syscall(SYS_tkill, call.thread(), SIGXFSZ);
    return Reply::failure(EFBIG);
  }
  return Reply::outcome(truncate(path_through(file->handle).c_str(), size));
}

}  // namespace policyc
