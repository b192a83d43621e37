// The guest's two steps. Nothing here is relied on: the host checks all that it gets.
#include <fcntl.h>

#include <array>
#include <ranges>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/vm/workspace_tree.h"

namespace policyc {

struct GuestFiles::State {
  struct Entry {
    EntryStamp stamp;
    uint32_t root = 0;
    bool is_seen = false;
    bool is_still_folder = false;
  };

  UniqueFd base;
  DiskLimits limits;
  std::vector<DiskRoot> roots;
  std::vector<std::string> locked;
  std::map<std::string, Entry> entries;

  void make_way_to(const std::string& root) const {
    for (size_t end = 0; (end = root.find('/', end + 1)) != std::string::npos;) {
      const std::string folder = root.substr(1, end - 1);
      if (mkdirat(base.get(), folder.c_str(), 0755) == 0)
        must(fchmodat(base.get(), folder.c_str(), 0755, 0), "open up a folder");
    }
  }

  void make(const char* place, const ArchiveRecord& record, ArchiveReader& reader) const {
    bool is_made = false;
    if (record.kind == RecordKind::kFolder) {
      is_made = mkdirat(base.get(), place, 0700) == 0;
    } else if (record.kind == RecordKind::kLink) {
      is_made = symlinkat(record.target.c_str(), base.get(), place) == 0;
    } else if (const UniqueFd file{openat(base.get(), place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)}) {
      reader.copy_content(file.get());
      is_made = true;
    }
    if (!is_made) fail_to(cat("unpack /", printable(place)));
  }

  void finish(const std::string& path, const ArchiveRecord& record, uid_t user, gid_t group) {
    const char* place = path.c_str() + 1;
    const std::array<timespec, 2> times = {record.modified, record.modified};
    const bool is_done = fchownat(base.get(), place, user, group, AT_SYMLINK_NOFOLLOW) == 0 &&
                         (record.kind == RecordKind::kLink || fchmodat(base.get(), place, record.mode, 0) == 0) &&
                         utimensat(base.get(), place, times.data(), AT_SYMLINK_NOFOLLOW) == 0;
    const Result<EntryStamp> stamp = is_done ? stamp_entry(base.get(), place) : Errno{};
    if (!stamp) fail_to(cat("unpack ", printable(path)), stamp.error());
    entries[path] = {*stamp, record.root};
  }

  /// Whether the entry is as it was unpacked. A folder is, whatever has happened inside.
  bool note_seen(const std::string& path, const EntryStamp& now) {
    const auto known = entries.find(path);
    if (known == entries.end()) return false;
    Entry& entry = known->second;
    entry.is_seen = true;
    entry.is_still_folder = now.is_folder();
    if (!now.is_folder()) return now.is_same(entry.stamp);
    return entry.stamp.is_folder() && ((now.mode ^ entry.stamp.mode) & 0777) == 0;
  }

  void pack_root(uint32_t root, ArchiveWriter& writer) {
    const auto visit = [&](int folder, const std::string& name, const std::string& path, const EntryStamp& now) {
      const bool is_unchanged = note_seen(path, now);
      const mode_t needed = now.is_folder() ? S_IRUSR | S_IXUSR : S_IRUSR;
      // Only root could read it otherwise.
      if ((now.mode & needed) != needed && (now.is_folder() || !is_unchanged))
        must(fchmodat(folder, name.c_str(), (now.mode & 0777) | needed, 0), "open up a changed file");
      if (is_unchanged) return true;

      ArchiveRecord record = record_for(roots, root, path, now);
      UniqueFd content;
      if (record.kind == RecordKind::kLink) {
        const Result<std::string> target = read_link_at(folder, name);
        if (!target) fail_to(cat("read ", printable(path)), target.error());
        record.target = *target;
      } else if (record.kind == RecordKind::kFile) {
        content = open_without_links(folder, name, O_RDONLY);
        if (!content) fail_to(cat("read ", printable(path)));
      }
      writer.add(record, content.get());
      return true;
    };
    walk_tree(base.get(), roots[root].path.substr(1), roots[root].path, visit);
  }

  /// A folder's removal stands for all that was beneath it.
  void pack_removals(ArchiveWriter& writer) const {
    for (const auto& [path, entry] : entries) {
      if (entry.is_seen) continue;
      const auto parent = entries.find(std::string(parent_of(path)));
      if (parent == entries.end() || !parent->second.is_still_folder) continue;
      writer.add({RecordKind::kRemoved, entry.root, std::string(relative_to(path, roots[entry.root].path))});
    }
  }
};

GuestFiles::GuestFiles() : state_(std::make_unique<State>()) {}
GuestFiles::~GuestFiles() = default;

const std::vector<DiskRoot>& GuestFiles::roots() const { return state_->roots; }
const std::vector<std::string>& GuestFiles::locked() const { return state_->locked; }

void GuestFiles::unpack(int disk, const std::string& folder, uid_t user, gid_t group) {
  State& state = *state_;
  state.base = UniqueFd(must(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), cat("open ", printable(folder))));
  ArchiveReader reader(disk, ArchiveKind::kWorkspace, std::nullopt);
  state.limits = reader.limits();
  std::vector<ArchiveRecord> folders;
  while (std::optional<ArchiveRecord> record = reader.next()) {
    if (record->kind == RecordKind::kRoot) {
      state.roots.push_back({record->target, true, !record->is_locked});
      state.make_way_to(record->target);
      continue;
    }
    const std::string path = path_of_record(state.roots, *record);
    if (record->path.empty()) state.roots[record->root].is_folder = record->kind == RecordKind::kFolder;
    if (record->is_locked) state.locked.push_back(path);
    state.make(path.c_str() + 1, *record, reader);
    if (record->kind == RecordKind::kFolder) {
      folders.push_back(std::move(*record));
    } else {
      state.finish(path, *record, user, group);
    }
  }
  for (const ArchiveRecord& record : std::views::reverse(folders))
    state.finish(path_of_record(state.roots, record), record, user, group);
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  outwait_file_time(now);
}

void GuestFiles::pack_changes(int disk) {
  ArchiveWriter writer(disk, ArchiveKind::kChanges, state_->limits);
  for (uint32_t root = 0; root < state_->roots.size(); ++root) state_->pack_root(root, writer);
  state_->pack_removals(writer);
  writer.finish();
  must(fdatasync(disk), "write the VM's disk");
}

}  // namespace policyc
