#include "runtime/supervisor/entry_calls.h"

#include <fcntl.h>

#include <cstdio>

#include "base/files.h"
#include "base/paths.h"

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

/// What mkdir, mknod and symlink have in common.
template <typename Judge, typename Make>
Reply make_entry(Guard& guard, const Call& call, PathArgument argument, Judge judge, Make make) {
  const Result<PinnedEntry> entry = pin_argument(guard, call, argument);
  if (!entry) return Reply::leave_to_landlock();
  if (entry->status) return Reply::failure(EEXIST);
  const Verdict verdict = judge(entry->path);
  if (!verdict.allowed()) return guard.deny_write(entry->path, verdict);
  if (is_in_granted_folder(guard, entry->path) || !call.is_waiting()) return Reply::leave_to_landlock();
  guard.adopt_umask(call);
  return Reply::outcome(make(entry->parent.get(), entry->spelled().c_str()));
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
Reply rename_same_type(const PinnedEntry& from, const PinnedEntry& to, unsigned flags) {
  const int source = from.parent.get();
  const int target = to.parent.get();
  if (S_ISDIR(from.status->st_mode) || from.trailing_slash || to.trailing_slash) {
    if (!S_ISDIR(from.status->st_mode)) return Reply::failure(ENOTDIR);
    return Reply::outcome(renameat2(source, (from.name + '/').c_str(), target, to.name.c_str(), flags));
  }
  const Result<PinnedFile> file = pin_file(open_without_links(source, from.name, O_PATH | O_NOFOLLOW));
  if (!file || id_of(file->status) != id_of(*from.status) || file->status.st_mode != from.status->st_mode) {
    return Reply::failure(EBUSY);
  }
  if (mount_of(file->handle) != mount_of(to.parent)) return Reply::failure(EXDEV);
  if (to.status && id_of(*to.status) == id_of(file->status)) return Reply::outcome(0);
  if (faccessat(source, ".", W_OK, 0) < 0 || (to.status && unlinkat(target, to.name.c_str(), 0) < 0) ||
      linkat(AT_FDCWD, path_through(file->handle).c_str(), target, to.name.c_str(), AT_SYMLINK_FOLLOW) < 0) {
    return Reply::failure(errno == EPERM ? EXDEV : errno);  // Without hard links, the caller can still copy.
  }
  return Reply::outcome(unlinkat(source, from.name.c_str(), 0));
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
      guard, call, path, [&](const std::string& where) { return guard.files().make_link(where); },
      [&](int parent, const char* name) { return symlinkat(text->c_str(), parent, name); });
}

Reply handle_unlink(Guard& guard, const Call& call, PathArgument path, int flags) {
  const Result<PinnedEntry> entry = pin_argument(guard, call, path);
  if (!entry || (flags & ~AT_REMOVEDIR) != 0) return Reply::leave_to_landlock();
  if (!entry->status) return Reply::failure(ENOENT);
  const bool is_folder = S_ISDIR(entry->status->st_mode);
  if (is_folder != (flags == AT_REMOVEDIR)) return Reply::failure(is_folder ? EISDIR : ENOTDIR);
  const Verdict verdict = is_folder ? guard.files().write_folder(entry->path) : guard.files().write(entry->path);
  if (!verdict.allowed()) return guard.deny_write(entry->path, verdict);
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
  if (const Verdict away = guard.judge(*source); !away.allowed()) return guard.deny_write(source->path, away);
  if (!call.is_waiting()) return Reply::failure(ESRCH);
  return Reply::outcome(linkat(AT_FDCWD, path_through(source->handle).c_str(), entry->parent.get(),
                               entry->spelled().c_str(), AT_SYMLINK_FOLLOW));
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
    // Between mounts the kernel refuses anyway. The caller then copies, and each file is judged on its own.
    const bool both_writable = files.write_folder(source->path).allowed() && files.write_folder(target->path).allowed();
    if (both_writable && mount_of(source->parent) != mount_of(target->parent)) return Reply::failure(EXDEV);
    return guard.deny_write(obstacle->path, obstacle->verdict);
  }
  if ((is_in_granted_folder(guard, source->path) && is_in_granted_folder(guard, target->path)) || !call.is_waiting()) {
    return Reply::leave_to_landlock();
  }

  if (rests_on_type(files, *source, *target) || (exchanges && rests_on_type(files, *target, *source))) {
    return exchanges ? Reply::failure(EINVAL) : rename_same_type(*source, *target, flags);
  }
  return Reply::outcome(renameat2(source->parent.get(), source->spelled().c_str(), target->parent.get(),
                                  target->spelled().c_str(), flags));
}

}  // namespace policyc
