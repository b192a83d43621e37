#include "runtime/supervisor/entry_calls.h"

#include <fcntl.h>

#include <cstdio>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

Result<PinnedEntry> pin_argument(const Guard& guard, const Call& call, PathArgument argument) {
  const Result<NamedPath> named = read_path(call, argument.folder, argument.address);
  if (!named) return Errno{named.error()};
  Result<PinnedEntry> entry = pin_entry(call, *named);
  if (!entry) guard.explain_failure(call, *named, entry.error());
  return entry;
}

bool is_in_granted_folder(const Guard& guard, const std::string& path) { return guard.is_granted(parent_of(path)); }

bool kernel_can_make(const Guard& guard, const std::string& path) {
  return is_in_granted_folder(guard, path) && !guard.must_record(path);
}

/// Git removes a file before it checks out another version, and goes on with the other files if it cannot.
Verdict with_advice_for_git(Verdict verdict, const Guard& guard, const Call& call, const std::string& path) {
  const std::string& workspace = guard.policy().places.workspace;
  if (verdict.remedy.empty() && is_within(path, workspace) && call.status().starts_with("Name:\tgit\n")) {
    verdict.remedy = printable(cat("git left this file as it was; to finish, run outside the sandbox: git restore -- ",
                                   shell_word(cat(":/", relative_to(path, workspace)))));
  }
  return verdict;
}

/// What mkdir, mknod and symlink have in common.
template <typename Judge, typename Make>
Reply make_entry(Guard& guard, const Call& call, PathArgument argument, Judge judge, Make make) {
  const Result<PinnedEntry> entry = pin_argument(guard, call, argument);
  if (!entry) return Reply::leave_to_landlock();
  if (entry->status) return Reply::failure(EEXIST);
  const Verdict verdict = judge(entry->path);
  if (!verdict.allowed()) return guard.deny_write(entry->path, verdict);
  if (kernel_can_make(guard, entry->path) || !call.is_waiting()) return Reply::leave_to_landlock();
  const ThreadUmask mask = guard.adopt_umask(call);
  return Reply::outcome(guard.create(*entry, [&] { return make(entry->parent.get(), entry->spelled().c_str()); }));
}

uint64_t mount_of(const UniqueFd& fd) {
  struct statx about {};
  statx(fd.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &about);
  return about.stx_mnt_id;
}

/// A path that a move may not touch, and why.
struct Obstacle {
  std::string path;
  Verdict verdict;
};

/// Looks for what a wildcard denies, which must not be carried away inside a folder. A command cannot make such a path,
/// so the answer does not go out of date.
std::optional<Obstacle> denied_inside(const FilePolicy& files, const std::string& folder) {
  if (!files.wildcard_denies_beneath(folder)) return std::nullopt;
  const Result<std::vector<FolderEntry>> entries = disk().list(folder);
  if (!entries)
    return Obstacle{folder, {Decision::kDeny, "it cannot be searched for denied paths", std::string(kBuiltIn)}};
  for (const FolderEntry& entry : *entries) {
    const std::string path = join_path(folder, entry.name);
    const bool is_folder = entry.type == FileType::kFolder;
    Verdict verdict = is_folder ? files.write_folder(path) : files.write(path);
    if (!verdict.allowed()) return Obstacle{path, std::move(verdict)};
    if (auto obstacle = is_folder ? denied_inside(files, path) : std::nullopt) return obstacle;
  }
  return std::nullopt;
}

std::optional<Obstacle> obstacle_to_move(const FilePolicy& files, const std::string& from, const std::string& to,
                                         FileType type) {
  if (Verdict verdict = files.move_from(from, type); !verdict.allowed()) return Obstacle{from, std::move(verdict)};
  if (Verdict verdict = files.move_to(from, to, type); !verdict.allowed()) return Obstacle{to, std::move(verdict)};
  return type == FileType::kFolder ? denied_inside(files, from) : std::nullopt;
}

/// Whether a folder or a symlink could not make this move. The command could swap one in after the source is judged.
bool rests_on_type(const FilePolicy& files, const PinnedEntry& from, const PinnedEntry& to) {
  return !files.move_to(from.path, to.path, FileType::kLink).allowed() ||
         !files.move_to(from.path, to.path, FileType::kFolder).allowed();
}

/// Moves only something of the type that was judged. A trailing slash makes the kernel insist on a folder. Nothing does
/// that for other types, so the file is pinned and linked, which leaves a replaced name empty for a moment.
int rename_same_type(const PinnedEntry& from, const PinnedEntry& to, unsigned flags) {
  const auto fail = [](int code) {
    errno = code;
    return -1;
  };
  const int source = from.parent.get();
  const int target = to.parent.get();
  if (S_ISDIR(from.status->st_mode) || from.trailing_slash || to.trailing_slash) {
    if (!S_ISDIR(from.status->st_mode)) return fail(ENOTDIR);
    return renameat2(source, (from.name + '/').c_str(), target, to.name.c_str(), flags);
  }
  const Result<PinnedFile> file = pin_file(open_without_links(source, from.name, O_PATH | O_NOFOLLOW));
  if (!file || id_of(file->status) != id_of(*from.status) || file->status.st_mode != from.status->st_mode) {
    return fail(EBUSY);
  }
  if (mount_of(file->handle) != mount_of(to.parent)) return fail(EXDEV);
  if (to.status && id_of(*to.status) == id_of(file->status)) return 0;
  if (faccessat(source, ".", W_OK, 0) < 0 || (to.status && unlinkat(target, to.name.c_str(), 0) < 0) ||
      linkat(AT_FDCWD, path_through(file->handle).c_str(), target, to.name.c_str(), AT_SYMLINK_FOLLOW) < 0) {
    return fail(errno == EPERM ? EXDEV : errno);  // Without hard links, the caller can still copy.
  }
  return unlinkat(source, from.name.c_str(), 0);
}

}  // namespace

Reply handle_mkdir(Guard& guard, const Call& call, PathArgument path, mode_t mode) {
  return make_entry(
      guard, call, path, [&](const std::string& where) { return guard.files().write_folder(where); },
      [&](int parent, const char* name) { return mkdirat(parent, name, mode); });
}

Reply handle_mknod(Guard& guard, const Call& call, PathArgument path, mode_t mode) {
  if (S_ISCHR(mode) || S_ISBLK(mode) || guard.grants_root(mode)) return Reply::failure(EPERM);
  return make_entry(
      guard, call, path, [&](const std::string& where) { return guard.files().write(where); },
      [&](int parent, const char* name) { return mknodat(parent, name, mode, 0); });
}

Reply handle_symlink(Guard& guard, const Call& call, uint64_t target, PathArgument path) {
  const Result<std::string> text = call.read_string(target);
  if (!text) return Reply::failure(text.error());
  return make_entry(
      guard, call, path, [&](const std::string& where) { return guard.files().make_link(where, *text); },
      [&](int parent, const char* name) { return symlinkat(text->c_str(), parent, name); });
}

Reply handle_unlink(Guard& guard, const Call& call, PathArgument path, int flags) {
  const Result<PinnedEntry> entry = pin_argument(guard, call, path);
  if (!entry || (flags & ~AT_REMOVEDIR) != 0) return Reply::leave_to_landlock();
  if (!entry->status) return Reply::failure(ENOENT);
  const bool is_folder = S_ISDIR(entry->status->st_mode);
  if (is_folder != (flags == AT_REMOVEDIR)) return Reply::failure(is_folder ? EISDIR : ENOTDIR);
  const Verdict verdict = is_folder ? guard.files().write_folder(entry->path) : guard.files().write(entry->path);
  if (!verdict.allowed()) {
    if (std::optional<Reply> reply = guard.git().unlink(*entry)) return std::move(*reply);
    return guard.deny_write(entry->path, with_advice_for_git(verdict, guard, call, entry->path));
  }
  if (is_in_granted_folder(guard, entry->path) || !call.is_waiting()) return Reply::leave_to_landlock();
  return Reply::outcome(unlinkat(entry->parent.get(), entry->spelled().c_str(), flags));
}

Reply handle_link(Guard& guard, const Call& call, PathArgument from, PathArgument to, int flags) {
  const Result<NamedPath> named = read_path(call, from.folder, from.address);
  if (!named || (named->text.empty() && (flags & AT_EMPTY_PATH) == 0) ||
      (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_FOLLOW)) != 0) {
    return Reply::leave_to_landlock();
  }
  const Result<PinnedFile> source = pin_file(call, *named, (flags & AT_SYMLINK_FOLLOW) != 0);
  if (!source) return Reply::leave_to_landlock();
  const Result<PinnedEntry> entry = pin_argument(guard, call, to);
  if (!entry) return Reply::leave_to_landlock();
  if (entry->status) return Reply::failure(EEXIST);

  const FilePolicy& files = guard.files();
  const FileType type = type_from_mode(source->status.st_mode);
  const Verdict onto = type == FileType::kLink ? files.make_link(entry->path) : files.write(entry->path);
  if (!onto.allowed()) return guard.deny_write(entry->path, onto);
  // Package managers try to link from their stores, and copy when they get this. A hidden file cannot be copied.
  if (mount_of(source->handle) != mount_of(entry->parent) && files.read(source->path).allowed()) {
    return Reply::failure(EXDEV);
  }
  if (const Verdict away = guard.judge(*source); !away.allowed()) {
    const bool is_elsewhere = !is_within(source->path, guard.policy().places.workspace) &&
                              !is_within(source->path, "/tmp") && files.read(source->path).allowed();
    return is_elsewhere && guard.shares_host() ? Reply::failure(EXDEV) : guard.deny_write(source->path, away);
  }
  if (!call.is_waiting()) return Reply::failure(ESRCH);
  return Reply::outcome(guard.create(*entry, [&] {
    return linkat(AT_FDCWD, path_through(source->handle).c_str(), entry->parent.get(), entry->spelled().c_str(),
                  AT_SYMLINK_FOLLOW);
  }));
}

Reply handle_rename(Guard& guard, const Call& call, PathArgument from, PathArgument to, unsigned flags) {
  if ((flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) return Reply::failure(EINVAL);
  const bool exchanges = (flags & RENAME_EXCHANGE) != 0;
  const Result<PinnedEntry> source = pin_argument(guard, call, from);
  if (!source) return Reply::leave_to_landlock();
  const Result<PinnedEntry> target = pin_argument(guard, call, to);
  if (!target) return Reply::leave_to_landlock();
  if (!source->status || (exchanges && !target->status)) return Reply::failure(ENOENT);
  if (flags == RENAME_NOREPLACE && target->status) return Reply::failure(EEXIST);

  const FilePolicy& files = guard.files();
  const FileType type = type_from_mode(source->status->st_mode);
  auto obstacle = obstacle_to_move(files, source->path, target->path, type);
  if (!obstacle && exchanges) {
    obstacle = obstacle_to_move(files, target->path, source->path, type_from_mode(target->status->st_mode));
  }
  if (obstacle) {
    if (auto reply = flags == 0 ? guard.git().rename(*source, *target) : std::nullopt) return std::move(*reply);
    // Between mounts the kernel refuses anyway. The caller then copies, and each file is judged on its own.
    const bool both_writable = files.write_folder(source->path).allowed() && files.write_folder(target->path).allowed();
    if (both_writable && mount_of(source->parent) != mount_of(target->parent)) return Reply::failure(EXDEV);
    return guard.deny_write(obstacle->path, obstacle->verdict);
  }
  if ((is_in_granted_folder(guard, source->path) && kernel_can_make(guard, target->path)) || !call.is_waiting()) {
    return Reply::leave_to_landlock();
  }

  const bool same_type = rests_on_type(files, *source, *target);
  if (exchanges && (same_type || rests_on_type(files, *target, *source) || guard.must_record(source->path)))
    return Reply::failure(EINVAL);
  // Another program may have taken a name in /tmp since it was found to be free.
  if (!target->status && files.is_shared_entry(target->path)) flags |= RENAME_NOREPLACE;
  return Reply::outcome(guard.create(*target, [&] {
    if (same_type) return rename_same_type(*source, *target, flags);
    return renameat2(source->parent.get(), source->spelled().c_str(), target->parent.get(), target->spelled().c_str(),
                     flags);
  }));
}

}  // namespace policyc
