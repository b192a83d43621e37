#include "runtime/sandbox/placeholders.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/placeholder.h"
#include "base/text.h"
#include "runtime/git/loose_ends.h"
#include "runtime/sandbox/placeholder_journal.h"

namespace policyc {
namespace {

UniqueFd open_to_lock(const std::string& path) { return open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK); }

UniqueFd open_folder_above(const std::string& path) {
  return open_without_links(AT_FDCWD, std::string(parent_of(path)), O_PATH | O_DIRECTORY);
}

std::string identity_text(int folder, const std::string& name) {
  const Result<FileIdentity> identity = identify(folder, name);
  return identity ? cat(identity->inode, '.', identity->born) : "?";  // A device's number may change at a reboot.
}

bool holds_text(const std::string& path, std::string_view text) {
  const Result<std::string> content = read_file(path, text.size());
  return content && *content == text;
}

/// Whether some run might remove `path`. An empty folder may be one whose mark is about to be written.
bool may_be_placeholder(const std::string& path, FileType type) {
  if (type == FileType::kFile) return !placeholder_text(name_of(path)).empty();
  if (type != FileType::kFolder) return false;
  const Result<std::vector<FolderEntry>> entries = disk().list(path);
  return entries && (entries->empty() || std::ranges::count(*entries, kPlaceholderMark, &FolderEntry::name) > 0);
}

/// Whole or not at all where the file system can, since git stops at an empty `commondir`.
bool make_file_with(int folder, const std::string& name, std::string_view text) {
  if (const UniqueFd unnamed(openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0644)); unnamed) {
    return write_all(unnamed.get(), text) &&
           linkat(AT_FDCWD, path_through(unnamed).c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }
  const UniqueFd file(openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file) return false;
  if (write_all(file.get(), text)) return true;
  const int error = errno;
  unlinkat(folder, name.c_str(), 0);
  errno = error;
  return false;
}

/// False, with errno set, on failure.
bool make_placeholder(const Hold& hold, PlaceholderJournal& journal) {
  const UniqueFd folder = open_folder_above(hold.path);
  if (!folder) return false;
  const std::string name(name_of(hold.path));
  if (hold.filler == Hold::Filler::kFile) {
    journal.add({hold.path, {}});
    return make_file_with(folder.get(), name, placeholder_text(name));
  }
  journal.add({hold.path, cat(PlaceholderJournal::kIntent, file_clock_now())});
  const int error = mkdirat(folder.get(), name.c_str(), 0777) < 0 ? errno : 0;
  journal.add({hold.path, error == 0 ? identity_text(folder.get(), name) : "none"});
  errno = error;
  if (error != 0) return false;
  // A full disk may have no room for the mark, and the identity then has to do.
  if (hold.filler == Hold::Filler::kMarkedFolder) {
    const UniqueFd made = open_without_links(folder.get(), name, O_PATH | O_DIRECTORY);
    if (made) make_file_with(made.get(), kPlaceholderMark, kPlaceholderMarkText);
  }
  return true;
}

/// Whether `folder` is the one that a journal's entry is about. A run that was killed before it could note the
/// identity has left only the time.
bool is_listed_folder(int folder, const std::string& identity) {
  constexpr int64_t kLongestPause = 10'000'000'000;
  if (!identity.starts_with(PlaceholderJournal::kIntent)) return identity_text(folder, "") == identity;
  const int64_t intended = std::strtoll(identity.c_str(), nullptr, 10);
  const Result<FileIdentity> found = identify(folder, "");
  return found && found->born >= intended && found->born - kLongestPause < intended;
}

/// Removes only what a run put there. False if it is still in use, or has to be tried again.
bool clear_placeholder(const PlaceholderJournal::Entry& entry) {
  const std::string& path = entry.path;
  const std::string name(name_of(path));
  const UniqueFd folder = open_folder_above(path);
  const UniqueFd own = folder ? open_to_lock(path) : UniqueFd();
  if (!own) return errno != EACCES && errno != EMFILE;
  if (flock(own.get(), LOCK_EX | LOCK_NB) < 0 || !is_still_at(own.get(), path)) return false;
  if (!entry.identity.empty() && is_listed_folder(own.get(), entry.identity)) {
    if (unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR) == 0) return true;
    if (errno != ENOTEMPTY && errno != ENOTDIR) return false;
  }
  if (const std::string_view text = placeholder_text(name); !text.empty() && holds_text(path, text))
    return unlinkat(folder.get(), name.c_str(), 0) == 0;
  if (!holds_text(join_path(path, kPlaceholderMark), kPlaceholderMarkText)) return true;
  if (name == "commondir" && !set_aside_stray_head(std::string(parent_of(path)))) return false;
  if (faccessat(folder.get(), ".", W_OK, AT_EACCESS) < 0 || unlinkat(own.get(), kPlaceholderMark, 0) < 0) return false;
  unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR);  // It stays if somebody has filled it.
  return true;
}

void sweep_placeholders(PlaceholderJournal& journal) {
  std::set<std::string, std::less<>> in_use;
  journal.sweep([&](const PlaceholderJournal::Entry& entry) {
    if (!in_use.contains(entry.path) && clear_placeholder(entry)) return true;
    in_use.emplace(parent_of(entry.path));
    return false;
  });
}

/// The locks of a project with many submodules outnumber the usual limit, which the command must still inherit.
class RaisedFileLimit {
 public:
  RaisedFileLimit() {
    getrlimit(RLIMIT_NOFILE, &usual_);
    const rlimit raised{usual_.rlim_max, usual_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
  }
  ~RaisedFileLimit() { setrlimit(RLIMIT_NOFILE, &usual_); }
  RaisedFileLimit(const RaisedFileLimit&) = delete;
  RaisedFileLimit& operator=(const RaisedFileLimit&) = delete;

  /// Moves `fd` past the usual limit, if it is using up the room beneath.
  void make_room(UniqueFd& fd) const {
    if (static_cast<rlim_t>(fd.get()) < usual_.rlim_cur / 4) return;
    if (UniqueFd moved(fcntl(fd.get(), F_DUPFD_CLOEXEC, usual_.rlim_cur)); moved) fd = std::move(moved);
  }

 private:
  rlimit usual_{};
};

}  // namespace

Placeholders::Placeholders(const MountPlan& plan, std::string home) : home_(std::move(home)) {
  if (plan.holds.empty()) {
    clear_stale_placeholders(home_);
    return;
  }
  try {
    const RaisedFileLimit limit;
    PlaceholderJournal journal(home_, true);
    for (const Hold& hold : plan.holds) {
      const size_t locked = locks_.size();
      for (int tries = 1; !try_to_take(hold, journal); ++tries) {
        if (tries == 100) throw Error(cat("cannot protect ", printable(hold.path), ": it keeps changing"));
      }
      if (locks_.size() > locked) limit.make_room(locks_.back().second);
      if (hold.kind != Hold::Kind::kReadOnly) note_folder(hold.path);
      if (hold.kind == Hold::Kind::kReadOnly && hold.filler == Hold::Filler::kMarkedFolder &&
          name_of(hold.path) == "commondir" && is_vacant_folder(disk(), hold.path)) {
        open_to_head_.emplace_back(parent_of(hold.path));
      }
    }
    for (const std::string& root : plan.writable) note_folder(root);
  } catch (const Error&) {
    release();
    throw;
  }
}

Placeholders::~Placeholders() { release(); }

bool Placeholders::try_to_take(const Hold& hold, PlaceholderJournal& journal) {
  if (hold.kind == Hold::Kind::kWritable) return true;
  struct stat status {};
  if (lstat(hold.path.c_str(), &status) < 0) {
    const int error = make_placeholder(hold, journal) ? 0 : errno;
    unlisted_ = journal.unlisted();
    if (error == 0 || error == EEXIST) return false;
    if (is_beyond_commands(hold.path)) return true;
    fail_to(cat("protect ", hold.path, " with a placeholder"), error);
  }
  // It may have been removed since the first look.
  if (!may_be_placeholder(hold.path, type_from_mode(status.st_mode)))
    return static_cast<bool>(disk().type_of(hold.path));
  UniqueFd lock = open_to_lock(hold.path);
  if (!lock && (errno == ENOENT || errno == EACCES)) return errno == EACCES;
  if (!lock || !lock_soon(lock.get(), LOCK_SH)) fail_to(cat("lock ", hold.path));
  if (!is_still_at(lock.get(), hold.path)) return false;
  locks_.emplace_back(hold.path, std::move(lock));
  return true;
}

void Placeholders::note_folder(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0 || !S_ISDIR(status.st_mode)) return;
  const auto place = std::ranges::lower_bound(folders_, path, {}, &FolderState::path);  // Parents first.
  folders_.insert(place, {path, status.st_mode, status.st_uid});
}

/// The next run would not find the settings in a folder that a command has closed, and a new owner could move them.
void Placeholders::restore_folders() const {
  for (const FolderState& before : folders_) {
    const UniqueFd folder = open_without_links(AT_FDCWD, before.path, O_PATH | O_DIRECTORY);
    struct stat now {};
    if (!folder || fstat(folder.get(), &now) < 0) continue;
    const mode_t needed = before.mode & (S_IRUSR | S_IXUSR);
    if ((now.st_mode & needed) != needed) chmod(path_through(folder).c_str(), now.st_mode | needed);
    if (now.st_uid != before.owner && fchownat(folder.get(), "", before.owner, -1, AT_EMPTY_PATH) == 0)
      tell(cat("gave ", printable(before.path), " back to its owner"));
  }
}

void Placeholders::release() noexcept {
  if (locks_.empty() && folders_.empty() && unlisted_.empty()) return;
  try {
    restore_folders();
    // Not only when the placeholder goes: another run may have removed it, or may keep it locked.
    for (const std::string& folder : open_to_head_) set_aside_stray_head(folder);
    PlaceholderJournal journal(home_, false);
    // The sandbox's first process shares the locks, and may not have gone yet.
    for (const auto& [path, lock] : locks_) flock(lock.get(), LOCK_UN);
    for (const auto& [path, lock] : locks_) clear_placeholder({path, {}});  // Another journal may list it, or none.
    for (auto made = unlisted_.rbegin(); made != unlisted_.rend(); ++made) clear_placeholder(*made);
    sweep_placeholders(journal);
  } catch (const std::exception& error) {
    tell(cat("placeholders are left, which `policyc clean` removes: ", error.what()));
  }
}

void clear_stale_placeholders(const std::string& home) {
  PlaceholderJournal journal(home, false);
  sweep_placeholders(journal);
}

bool is_beyond_commands(const std::string& path) {
  std::string folder(parent_of(path));
  struct stat status {};
  while (lstat(folder.c_str(), &status) < 0) {
    if (errno != ENOENT || folder == "/") return false;
    folder.resize(parent_of(folder).size());
  }
  if (faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) == 0) return false;
  return errno == EROFS || (status.st_uid != geteuid() && geteuid() != 0);
}

}  // namespace policyc
