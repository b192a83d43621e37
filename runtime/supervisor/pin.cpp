#include "runtime/supervisor/pin.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <charconv>
#include <memory>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr int kMaxLinksFollowed = 40;
constexpr int kMaxLevelsPastPathMax = 1024;
constexpr ino_t kProcRootInode = 1;

Result<UniqueFd> checked(UniqueFd fd) {
  if (!fd) return Errno{};
  return fd;
}

bool is_on_proc(int fd) {
  struct statfs about {};
  return fstatfs(fd, &about) == 0 && about.f_type == PROC_SUPER_MAGIC;
}

Result<std::string> kernel_name_of(int fd) {
  static const UniqueFd own_files(open("/proc/self/fd", O_PATH | O_CLOEXEC));
  return read_link_at(own_files.get(), cat(fd));
}

Result<std::string> name_within(const UniqueFd& parent, const struct stat& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(path_through(parent).c_str()), closedir);
  if (!listing) return Errno{};
  while (const dirent* entry = readdir(listing.get())) {
    struct stat status {};
    if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
        fstatat(parent.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_dev == folder.st_dev &&
        status.st_ino == folder.st_ino) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") return std::string(name);
    }
  }
  return Errno{ENOENT};
}

/// The kernel names nothing past PATH_MAX, so a deeper folder is looked for in its parent. The parent is named first:
/// wherever it moves after that, no less is allowed beneath it.
Result<std::string> path_of(const UniqueFd& fd, int levels = 0) {
  Result<std::string> path = kernel_name_of(fd.get());
  if (path || path.error() != ENAMETOOLONG || levels == kMaxLevelsPastPathMax) return path;
  const UniqueFd parent = open_without_links(fd.get(), "..", O_PATH);
  struct stat status {};
  if (!parent || fstat(fd.get(), &status) < 0) return path;
  Result<std::string> above = path_of(parent, levels + 1);
  if (!above) return above;
  Result<std::string> name = name_within(parent, status);
  if (!name) return name;
  return join_path(*above, *name);
}

/// Whether the links in `folder`, which is on a proc file system, are those of one of the command's processes. The
/// kernel would let the supervisor follow its own, which the caller cannot.
bool holds_links_of_command(int folder) {
  const Result<std::string> path = kernel_name_of(folder);
  if (!path || !path->starts_with("/proc/")) return false;
  return !is_supervisor_thread(split(*path, '/').at(1));
}

/// The kernel's rule against links that another user planted in a shared folder.
bool may_follow(const struct stat& folder, const struct stat& link) {
  const bool shared = (folder.st_mode & (S_ISVTX | S_IWOTH)) == (S_ISVTX | S_IWOTH);
  return !shared || link.st_uid == geteuid() || link.st_uid == folder.st_uid;
}

/// Walks a path for the caller. The kernel cannot be left to follow links, because it would take /proc/self, and with
/// it /dev/stderr and /dev/fd, to mean the supervisor.
class Walker {
 public:
  Walker(const Call& call, uint64_t resolve) : call_(call), resolve_(resolve) {}

  Result<UniqueFd> walk(int start, const std::string& path, bool follow_last) {
    const int flags = O_PATH | (follow_last ? 0 : O_NOFOLLOW);
    if (resolve_ != 0) {
      const open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
                         .resolve = resolve_ | RESOLVE_NO_MAGICLINKS};
      return checked(UniqueFd(syscall(SYS_openat2, start, path.c_str(), &how, sizeof how)));
    }
    UniqueFd found = open_without_links(start, path, flags);
    if (found || errno != ELOOP) return checked(std::move(found));

    Result<UniqueFd> current = checked(open_without_links(start, path.starts_with('/') ? "/" : ".", O_PATH));
    const bool wants_folder = path.ends_with('/');
    const std::vector<std::string_view> names = split(path, '/');
    for (size_t i = 0; i < names.size() && current; ++i) {
      current = step(current->get(), std::string(names[i]), follow_last || wants_folder || i + 1 < names.size());
    }
    if (current && wants_folder) return checked(open_without_links(current->get(), ".", O_PATH));
    return current;
  }

 private:
  Result<UniqueFd> step(int folder, const std::string& name, bool follow) {
    UniqueFd next(openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!next && errno == EACCES && follow) return own_file_of_caller(folder, name);
    struct stat link {};
    if (!next || fstat(next.get(), &link) < 0) return Errno{};
    if (!S_ISLNK(link.st_mode) || !follow) return next;
    if (++links_ > kMaxLinksFollowed) return Errno{ELOOP};

    struct stat parent {};
    if (fstat(folder, &parent) < 0) return Errno{};
    if (is_on_proc(folder)) {
      // Below the top, links lead to a process's open files, and their text is only a description.
      if (parent.st_ino != kProcRootInode) {
        if (!holds_links_of_command(folder)) return Errno{EACCES};
        return checked(UniqueFd(openat(folder, name.c_str(), O_PATH | O_CLOEXEC)));
      }
      if (name == "self" || name == "thread-self") return walk(folder, cat(call_.thread()), true);
    }
    if (!may_follow(parent, link)) return Errno{EACCES};
    const Result<std::string> target = read_link_at(next.get(), "");
    if (!target) return Errno{target.error()};
    return walk(folder, *target, true);
  }

  /// A non-dumpable process is the only one that may search its /proc/self/fd.
  Result<UniqueFd> own_file_of_caller(int folder, std::string_view name) const {
    const Result<std::string> path = kernel_name_of(folder);
    int fd = -1;
    const bool is_number = std::from_chars(name.begin(), name.end(), fd).ptr == name.end() && fd >= 0;
    if (!is_number || !path || *path != cat("/proc/", call_.thread(), "/fd")) return Errno{EACCES};
    return call_.locate(fd);
  }

  const Call& call_;
  uint64_t resolve_;
  int links_ = 0;
};

/// Where a walk begins. An absolute path needs no folder, since the command cannot change its root.
Result<UniqueFd> starting_folder(const Call& call, const NamedPath& path) {
  if (path.text.starts_with('/') && path.resolve == 0) return UniqueFd();
  return call.locate(path.folder);
}

Result<PinnedEntry> pin_entry_from(const Call& call, UniqueFd start, const NamedPath& path) {
  const std::string& text = path.text;
  if (text.empty()) return Errno{ENOENT};
  const size_t end = text.find_last_not_of('/') + 1;
  const size_t begin = end == 0 ? 0 : text.rfind('/', end - 1) + 1;
  PinnedEntry entry{.name = text.substr(begin, end - begin), .trailing_slash = end < text.size()};
  if (entry.name.empty() || entry.name == "." || entry.name == "..") return Errno{EINVAL};

  Result<UniqueFd> parent =
      begin == 0 ? std::move(start) : Walker(call, path.resolve).walk(start.get(), text.substr(0, begin), true);
  if (!parent) return Errno{parent.error()};
  entry.parent = std::move(*parent);
  struct stat status {};
  if (fstatat(entry.parent.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
    entry.status = status;
  } else if (errno != ENOENT) {
    return Errno{};
  }
  const Result<std::string> folder = path_of(entry.parent);
  if (!folder) return Errno{folder.error()};
  entry.path = join_path(*folder, entry.name);
  return entry;
}

/// A file past PATH_MAX has no parent to ask, so it takes its name from the entry that leads to it.
Result<PinnedFile> pin_deep_file(const Call& call, const NamedPath& path, bool follow_last) {
  const Result<PinnedEntry> entry = pin_entry(call, path);
  if (!entry) return Errno{ENAMETOOLONG};
  PinnedFile file{open_without_links(entry->parent.get(), entry->spelled(), O_PATH | O_NOFOLLOW), entry->path};
  if (!file.handle || fstat(file.handle.get(), &file.status) < 0) return Errno{};
  if (follow_last && S_ISLNK(file.status.st_mode)) return Errno{ENAMETOOLONG};
  return file;
}

}  // namespace

bool is_supervisor_thread(std::string_view number) {
  return access(cat("/proc/self/task/", number).c_str(), F_OK) == 0 || errno != ENOENT;
}

Result<NamedPath> read_path(const Call& call, int folder, uint64_t address) {
  Result<std::string> text = call.read_string(address);
  if (!text) return Errno{text.error()};
  return NamedPath{folder, std::move(*text)};
}

Result<PinnedEntry> pin_entry(const Call& call, const NamedPath& path) {
  Result<UniqueFd> start = starting_folder(call, path);
  if (!start) return Errno{start.error()};
  return pin_entry_from(call, std::move(*start), path);
}

Result<PinnedEntry> pin_link_target(const Call& call, const PinnedEntry& link) {
  const Result<std::string> target = read_link_at(link.parent.get(), link.name);
  if (!target) return Errno{target.error()};
  return pin_entry_from(call, UniqueFd(fcntl(link.parent.get(), F_DUPFD_CLOEXEC, 0)), {AT_FDCWD, *target});
}

Result<PinnedFile> pin_file(const Call& call, const NamedPath& path, bool follow_last) {
  Result<UniqueFd> handle = starting_folder(call, path);
  if (handle && !path.text.empty()) handle = Walker(call, path.resolve).walk(handle->get(), path.text, follow_last);
  if (!handle) return Errno{handle.error()};
  Result<PinnedFile> file = pin_file(std::move(*handle));
  if (!file && file.error() == ENAMETOOLONG) return pin_deep_file(call, path, follow_last);
  return file;
}

Result<PinnedFile> pin_file(UniqueFd handle) {
  Result<std::string> path = path_of(handle);
  if (!path) return Errno{path.error()};
  PinnedFile file{std::move(handle), std::move(*path)};
  if (fstat(file.handle.get(), &file.status) < 0) return Errno{};
  return file;
}

std::string describe_path(const Call& call, const NamedPath& path) {
  if (path.text.starts_with('/')) return resolve_path(disk(), path.text).path;
  const Result<PinnedFile> folder = pin_file(call, {path.folder, ""}, true);
  return resolve_path(disk(), join_path(folder ? folder->path : "/", path.text)).path;
}

}  // namespace policyc
