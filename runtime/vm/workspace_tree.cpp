#include "runtime/vm/workspace_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include <memory>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {

bool EntryStamp::is_same(const EntryStamp& other, bool despite_renames) const {
  const auto equal = [](const timespec& a, const timespec& b) {
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
  };
  return mode == other.mode && inode == other.inode && size == other.size && equal(modified, other.modified) &&
         (despite_renames || equal(changed, other.changed));
}

Result<EntryStamp> stamp_entry(int folder, const std::string& name) {
  struct statx about {};
  if (statx(folder, name.c_str(), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_MNT_ID, &about) < 0)
    return Errno{};
  return EntryStamp{about.stx_mode,
                    about.stx_uid,
                    about.stx_gid,
                    makedev(about.stx_dev_major, about.stx_dev_minor),
                    about.stx_ino,
                    about.stx_mnt_id,
                    about.stx_size,
                    {about.stx_mtime.tv_sec, about.stx_mtime.tv_nsec},
                    {about.stx_ctime.tv_sec, about.stx_ctime.tv_nsec},
                    (about.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0};
}

Result<EntryStamp> stamp_path(const std::string& path) {
  const UniqueFd entry = open_without_links(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
  if (!entry) return Errno{};
  return stamp_entry(entry.get(), "");
}

void outwait_file_time(const timespec& time) {
  constexpr int64_t kLongestTick = 20'000'000;  // Anything further ahead comes from another machine's clock.
  for (;;) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (time.tv_sec < now.tv_sec || time.tv_sec > now.tv_sec + 1) return;
    const int64_t ahead = (time.tv_sec - now.tv_sec) * 1'000'000'000 + time.tv_nsec - now.tv_nsec;
    if (ahead < 0 || ahead > kLongestTick) return;
    usleep(500);
  }
}

void walk_tree(int folder, const std::string& name, const std::string& path, const TreeVisitor& visit, size_t depth) {
  const Result<EntryStamp> stamp = stamp_entry(folder, name);
  if (!stamp && stamp.error() != ENOENT) fail_to(cat("look at ", printable(path)), stamp.error());
  if (!stamp || !(stamp->is_folder() || S_ISREG(stamp->mode) || S_ISLNK(stamp->mode))) return;
  if (depth > kMaxArchiveDepth || path.size() > kMaxArchivePath) {
    throw Error(cat("a VM's disk carries paths of at most ", kMaxArchiveDepth, " levels and ", kMaxArchivePath,
                    " bytes, unlike ", printable(path.substr(0, 200)), "..."));
  }
  if (!visit(folder, name, path, *stamp) || !stamp->is_folder()) return;

  UniqueFd opened = open_without_links(folder, name, O_RDONLY | O_DIRECTORY);
  if (!opened && errno == ENOENT) return;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opened ? fdopendir(opened.get()) : nullptr, closedir);
  if (!listing) fail_to(cat("list ", printable(path)));
  const int inner = opened.release();
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) break;
    const std::string child = entry->d_name;
    if (child != "." && child != "..") walk_tree(inner, child, join_path(path, child), visit, depth + 1);
  }
  if (errno != 0) fail_to(cat("list ", printable(path)));
}

ArchiveRecord record_for(const std::vector<DiskRoot>& roots, uint32_t root, const std::string& path,
                         const EntryStamp& stamp) {
  ArchiveRecord record{RecordKind::kFile, root, std::string(relative_to(path, roots.at(root).path)), stamp.mode & 0777,
                       stamp.modified};
  if (stamp.is_folder()) record.kind = RecordKind::kFolder;
  if (S_ISLNK(stamp.mode)) record.kind = RecordKind::kLink;
  if (S_ISREG(stamp.mode)) record.size = stamp.size;
  return record;
}

std::string path_of_record(const std::vector<DiskRoot>& roots, const ArchiveRecord& record) {
  if (record.root >= roots.size()) reject_archive("an entry outside every root");
  const std::string& root = roots[record.root].path;
  if (record.path.empty()) return root;
  if (root.size() + 1 + record.path.size() > kMaxArchivePath) reject_archive("names that are too long");
  return cat(root, '/', record.path);
}

}  // namespace policyc
