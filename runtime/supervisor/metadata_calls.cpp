#include "runtime/supervisor/metadata_calls.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include <array>

#include "base/files.h"

namespace policyc {
namespace {

Result<PinnedFile> pin_subject(const Guard& guard, const Call& call, const Subject& subject) {
  if ((subject.flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) return Errno{EINVAL};
  if (!subject.path) {
    Result<UniqueFd> file = call.borrow(subject.fd);
    if (file.error() == EPERM || file.error() == ENOSYS)
      return pin_file(call, {subject.fd, ""}, true);  // As in a container.
    if (!file) return Errno{file.error()};
    if ((fcntl(file->get(), F_GETFL) & O_PATH) != 0) return Errno{EBADF};
    return pin_file(std::move(*file));
  }
  const Result<NamedPath> named = read_path(call, subject.fd, *subject.path);
  if (!named) return Errno{named.error()};
  if (named->text.empty() && (subject.flags & AT_EMPTY_PATH) == 0) return Errno{ENOENT};
  Result<PinnedFile> file = pin_file(call, *named, (subject.flags & AT_SYMLINK_NOFOLLOW) == 0);
  if (!file) guard.explain_failure(call, *named, file.error());
  return file;
}

/// Judges the subject, and hands it to `change`. `closes` says that the owner would no longer be able to list it.
template <typename Change>
Reply change_metadata(Guard& guard, const Call& call, const Subject& subject, bool closes, Change change,
                      std::optional<mode_t> mode = std::nullopt) {
  const Result<PinnedFile> file = pin_subject(guard, call, subject);
  if (!file) return Reply::failure(file.error());
  Verdict verdict = guard.judge(*file);
  if (verdict.allowed() && closes && S_ISDIR(file->status.st_mode)) verdict = guard.files().close_folder(file->path);
  if (!verdict.allowed() && !(mode && guard.git().allows_chmod(*file, *mode)))
    return guard.deny_write(file->path, verdict);
  if (!call.is_waiting()) return Reply::failure(ESRCH);
  return change(*file);
}

using Times = std::array<timespec, 2>;

Result<Times> read_times(const Call& call, uint64_t address, TimeFormat format) {
  if (address == 0) return Times{{{0, UTIME_NOW}, {0, UTIME_NOW}}};
  if (format == TimeFormat::kNanoseconds) return call.read<Times>(address);
  if (format == TimeFormat::kSeconds) {
    const Result<utimbuf> given = call.read<utimbuf>(address);
    if (!given) return Errno{given.error()};
    return Times{{{given->actime, 0}, {given->modtime, 0}}};
  }
  const Result<std::array<timeval, 2>> given = call.read<std::array<timeval, 2>>(address);
  if (!given) return Errno{given.error()};
  Times times{};
  for (size_t i = 0; i < times.size(); ++i) {
    const timeval& time = given->at(i);
    if (time.tv_usec < 0 || time.tv_usec >= 1'000'000) return Errno{EINVAL};
    times.at(i) = {time.tv_sec, time.tv_usec * 1000};
  }
  return times;
}

/// An access ACL sets the mode too. Its first entry is the owner's, after a header of four bytes and a tag of two.
bool acl_closes_folder(std::string_view name, std::string_view value) {
  constexpr char kReadAndSearch = 05;
  return name == "system.posix_acl_access" && value.size() > 6 && (value[6] & kReadAndSearch) != kReadAndSearch;
}

/// Whether a file system ignores case is found out once, at the start. In a folder that took this flag later, `HOOKS`
/// would pass for a harmless name.
bool turns_on_case_folding(const PinnedFile& file, const std::string& flags) {
  int wanted = 0;
  flags.copy(reinterpret_cast<char*>(&wanted), sizeof wanted);
  long held = 0;
  return (wanted & FS_CASEFOLD_FL) != 0 &&
         (ioctl(file.handle.get(), FS_IOC_GETFLAGS, &held) < 0 || (held & FS_CASEFOLD_FL) == 0);
}

}  // namespace

Reply handle_chmod(Guard& guard, const Call& call, const Subject& subject, mode_t mode) {
  const bool closes = (mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR);
  return change_metadata(
      guard, call, subject, closes,
      [&](const PinnedFile& file) {
        if (S_ISLNK(file.status.st_mode)) return Reply::failure(EOPNOTSUPP);
        if (S_ISDIR(file.status.st_mode) && (mode & ~file.status.st_mode & S_ISVTX) != 0) {
          const Verdict verdict =
              guard.files().close_folder(file.path);  // A policy file in a sticky folder is not read.
          if (!verdict.allowed()) return guard.deny_write(file.path, verdict);
        }
        if (guard.grants_root(mode) && !S_ISDIR(file.status.st_mode)) return guard.deny_set_id(file.path);
        if (!subject.path && fchmod(file.handle.get(), mode) == 0)
          return Reply::outcome(0);  // Quicker, but not for O_PATH.
        return Reply::outcome(chmod(path_through(file.handle).c_str(), mode));
      },
      mode);
}

Reply handle_chown(Guard& guard, const Call& call, const Subject& subject, uid_t user, gid_t group) {
  return change_metadata(guard, call, subject, false, [&](const PinnedFile& file) {
    if (S_ISDIR(file.status.st_mode) && user != static_cast<uid_t>(-1) && user != file.status.st_uid) {
      const Verdict verdict = guard.files().close_folder(file.path);  // Its new owner could replace what is in it.
      if (!verdict.allowed()) return guard.deny_write(file.path, verdict);
    }
    if (fchownat(file.handle.get(), "", user, group, AT_EMPTY_PATH) == 0) return Reply::outcome(0);
    return Reply::failure(errno == EINVAL ? EPERM : errno);  // An id that is not mapped here is not ours to give.
  });
}

Reply handle_times(Guard& guard, const Call& call, const Subject& subject, uint64_t times, TimeFormat format) {
  const Result<Times> wanted = read_times(call, times, format);
  if (!wanted) return Reply::failure(wanted.error());
  const Result<PinnedFile> file = pin_subject(guard, call, subject);
  if (!file) return Reply::failure(file.error());
  if (const Verdict verdict = guard.judge(*file); !verdict.allowed()) {
    // Whoever may write to a device may touch it, and scripts do so to a log that is /dev/null. The node is the host's,
    // so its times stay.
    const bool touches = wanted->at(0).tv_nsec == UTIME_NOW && wanted->at(1).tv_nsec == UTIME_NOW;
    if (touches && S_ISCHR(file->status.st_mode) && guard.files().write(file->path).allowed()) return Reply::outcome(0);
    return guard.deny_write(file->path, verdict);
  }
  if (!call.is_waiting()) return Reply::failure(ESRCH);
  return Reply::outcome(utimensat(file->handle.get(), "", wanted->data(), AT_EMPTY_PATH));
}

Reply handle_setxattr(Guard& guard, const Call& call, const Subject& subject) {
  if (call.arg(3) > XATTR_SIZE_MAX) return Reply::failure(E2BIG);
  const Result<std::string> name = call.read_string(call.arg(1));
  const Result<std::string> value = call.read_bytes(call.arg(2), call.arg(3));
  if (!name || !value) return Reply::failure(name ? value.error() : name.error());
  return change_metadata(guard, call, subject, acl_closes_folder(*name, *value), [&](const PinnedFile& file) {
    const std::string path = path_through(file.handle);
    return Reply::outcome(setxattr(path.c_str(), name->c_str(), value->data(), value->size(), call.int_arg(4)));
  });
}

Reply handle_removexattr(Guard& guard, const Call& call, const Subject& subject) {
  const Result<std::string> name = call.read_string(call.arg(1));
  if (!name) return Reply::failure(name.error());
  return change_metadata(guard, call, subject, false, [&](const PinnedFile& file) {
    return Reply::outcome(removexattr(path_through(file.handle).c_str(), name->c_str()));
  });
}

Reply handle_flags_ioctl(Guard& guard, const Call& call) {
  const auto request = static_cast<uint32_t>(call.arg(1));
  if (request != FS_IOC_SETFLAGS && request != FS_IOC_FSSETXATTR) return Reply::failure(ENOTTY);
  Result<std::string> value = call.read_bytes(call.arg(2), request == FS_IOC_SETFLAGS ? sizeof(int) : sizeof(fsxattr));
  if (!value) return Reply::failure(value.error());
  value->resize(sizeof(fsxattr));  // FS_IOC_SETFLAGS is declared with a long, and some file systems read one.
  return change_metadata(guard, call, Subject::open_file(call.int_arg(0)), false, [&](const PinnedFile& file) {
    if (request == FS_IOC_SETFLAGS && turns_on_case_folding(file, *value)) {
      return guard.deny(DenialKind::kWrite, file.path,
                        {Decision::kDeny, "a folder cannot be made to ignore case", std::string(kBuiltIn)}, EPERM);
    }
    return Reply::outcome(ioctl(file.handle.get(), request, value->data()));
  });
}

}  // namespace policyc
