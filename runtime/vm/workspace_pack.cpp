#include "runtime/vm/workspace_pack.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/policy.h"

namespace policyc {
namespace {

/// Each costs the guest a mount, and the host refuses their changes anyway.
constexpr size_t kMaxLockedPaths = 256;

bool is_guests_own_folder(const Places& places, const std::string& path) {
  return path == places.private_folder || path == places.cache_folder;
}

std::vector<DiskRoot> choose_disk_roots(const Policy& policy) {
  std::set<std::string> paths = {policy.places.workspace};
  for (const PathRule& rule : policy.files.rules()) {
    const std::string& base = rule.pattern.base();
    const auto holds_it = [&](std::string_view folder) { return !folder.empty() && is_within(base, folder); };
    const std::initializer_list<std::string_view> left_out = {"/dev", "/proc", "/sys", policy.places.private_folder,
                                                              policy.places.cache_folder};
    if (rule.effect == PathEffect::kAllowWrite && !std::ranges::any_of(left_out, holds_it) &&
        std::ranges::count(policy.files.shared_folders(), base) == 0) {
      paths.insert(base);
    }
  }
  if (paths.contains("/")) throw Error("all of / is writable, and that cannot be copied; name the folders instead");
  std::vector<DiskRoot> roots;
  for (const std::string& path : paths) {
    const Result<EntryStamp> stamp = stamp_path(path);
    if (!stamp && path == policy.places.workspace) fail_to(cat("open ", printable(path)), stamp.error());
    if (stamp && (stamp->is_folder() || S_ISREG(stamp->mode)) &&
        std::ranges::none_of(roots, [&](const DiskRoot& root) { return is_within(path, root.path); })) {
      roots.push_back({path, stamp->is_folder()});
    }
  }
  return roots;
}

class WorkspacePacker {
 public:
  WorkspacePacker(const Policy& policy, const DiskLimits& limits, int disk, PackedTree& packed)
      : policy_(policy), files_(policy.files), limits_(limits), disk_(disk), packed_(packed) {}

  uint64_t pack() {
    packed_.roots = choose_disk_roots(policy_);
    if (const Result<EntryStamp> stamp = stamp_entry(disk_, "")) disk_stamp_ = *stamp;
    for (uint32_t root = 0; root < packed_.roots.size(); ++root) survey(root);
    choose_locks();

    ArchiveWriter writer(disk_, ArchiveKind::kWorkspace, limits_);
    for (const DiskRoot& root : packed_.roots)
      writer.add({.kind = RecordKind::kRoot, .is_locked = !root.is_writable, .target = root.path});
    for (const Item& item : items_) write(item, writer);
    return writer.finish();
  }

 private:
  struct Item {
    std::string path;
    EntryStamp stamp;
    uint32_t root = 0;
    std::optional<size_t> parent;
    bool is_withheld = false;
    bool is_entered = false;
    bool is_all_writable = false;
    bool is_frozen = false;  ///< No change to it, or beneath it, would come back.
    bool is_locked = false;
  };

  bool leads_to_readable(const std::string& folder) const {
    return std::ranges::any_of(files_.rules(), [&](const PathRule& rule) {
      return rule.effect == PathEffect::kAllowRead &&
             (is_within(rule.pattern.base(), folder) || rule.pattern.reaches_beneath(folder));
    });
  }

  bool is_frozen(const std::string& path, bool is_folder) const {
    if (!is_folder) return !files_.write(path).allowed() && files_.gate(path) == GateKind::kNone;
    const auto opens_beneath = [&](const PathPattern& pattern) {
      return !pattern.covers(path) && (is_within(pattern.base(), path) || pattern.reaches_beneath(path));
    };
    return !files_.write_folder(path).allowed() && std::ranges::none_of(files_.rules(), [&](const PathRule& rule) {
      if (rule.effect == PathEffect::kAllowWrite) return opens_beneath(rule.pattern);
      return rule.pattern.covers(path) && std::ranges::any_of(rule.exceptions, opens_beneath);
    });
  }

  void survey(uint32_t root) {
    std::vector<size_t> way;
    const auto visit = [&](int folder, const std::string& name, const std::string& path, const EntryStamp& stamp) {
      if (stamp.inode == disk_stamp_.inode && stamp.device == disk_stamp_.device) return false;
      while (!way.empty() && items_[way.back()].path != parent_of(path)) way.pop_back();
      const Item* parent = way.empty() ? nullptr : &items_[way.back()];
      const bool is_hidden = !files_.read(path).allowed();
      const bool is_open =
          !is_guests_own_folder(policy_.places, path) &&
          (S_ISLNK(stamp.mode) || faccessat(folder, name.c_str(), stamp.is_folder() ? R_OK | X_OK : R_OK, 0) == 0);
      Item item{path, stamp, root, std::nullopt, is_hidden || !is_open};
      item.is_entered = stamp.is_folder() && is_open && (!is_hidden || leads_to_readable(path));
      // The names in a hidden folder are hidden too.
      if (parent != nullptr && parent->is_withheld && item.is_withheld && !item.is_entered) return false;

      if (parent != nullptr) item.parent = way.back();
      item.is_all_writable = !is_hidden && ((parent != nullptr && parent->is_all_writable) ||
                                            (stamp.is_folder() && files_.write_folder(path).allowed() &&
                                             files_.reach(path) == FilePolicy::Reach::kClear));
      item.is_frozen = !item.is_all_writable && is_frozen(path, stamp.is_folder());
      if (S_ISREG(stamp.mode) && !item.is_withheld) bytes_ += stamp.size;
      check_archive_size(limits_, bytes_, items_.size() + 1);
      if (item.is_entered) way.push_back(items_.size());
      items_.push_back(std::move(item));
      return items_.back().is_entered;
    };
    const std::string& path = packed_.roots[root].path;
    const UniqueFd above = open_without_links(AT_FDCWD, std::string(parent_of(path)), O_PATH | O_DIRECTORY);
    if (!above) fail_to(cat("open ", printable(path)));
    walk_tree(above.get(), std::string(name_of(path)), path, visit);
  }

  /// Keeps a hidden folder that was entered only if something in it is readable, then locks the topmost frozen paths.
  void choose_locks() {
    std::vector<bool> holds_something(items_.size());
    for (size_t index = items_.size(); index-- > 0;) {
      Item& item = items_[index];
      if (item.is_withheld && !holds_something[index]) item.is_entered = false;
      if (!item.parent) continue;
      if (!item.is_frozen) items_[*item.parent].is_frozen = false;
      if (!item.is_withheld || item.is_entered) holds_something[*item.parent] = true;
    }
    size_t count = 0;
    for (Item& item : items_) {
      if (!item.parent) {
        packed_.roots[item.root].is_writable = !item.is_frozen;
      } else if (item.is_frozen && !items_[*item.parent].is_frozen && !S_ISLNK(item.stamp.mode)) {
        item.is_locked = ++count <= kMaxLockedPaths;
      }
    }
  }

  void write(const Item& item, ArchiveWriter& writer) {
    if (item.is_withheld && !item.is_entered && item.parent && items_[*item.parent].is_withheld) return;
    ArchiveRecord record = record_for(packed_.roots, item.root, item.path, item.stamp);
    UniqueFd content;
    EntryStamp stamp = item.stamp;
    if (item.is_withheld) {
      record = {stamp.is_folder() ? RecordKind::kFolder : RecordKind::kFile, item.root, record.path,
                item.is_entered ? 0111U : 0U};
    } else if (!stamp.is_folder()) {
      const int flags = S_ISLNK(stamp.mode) ? O_PATH | O_NOFOLLOW : O_RDONLY | O_NONBLOCK | O_NOCTTY;
      content = open_without_links(AT_FDCWD, item.path, flags);
      const Result<EntryStamp> now = content ? stamp_entry(content.get(), "") : Errno{};
      if (!now && now.error() == ENOENT) return;
      if (!now) fail_to(cat("read ", printable(item.path)), now.error());
      if (((now->mode ^ stamp.mode) & S_IFMT) != 0) return;
      stamp = *now;
      outwait_file_time(stamp.changed);
      record = record_for(packed_.roots, item.root, item.path, stamp);
      if (record.kind == RecordKind::kLink) {
        const Result<std::string> target = read_link_at(content.get(), "");
        if (!target) fail_to(cat("read ", printable(item.path)), target.error());
        record.target = *target;
      }
    }
    record.is_locked = item.is_locked;
    writer.add(record, content.get());
    packed_.entries[item.path] = {stamp, item.is_withheld};
  }

  const Policy& policy_;
  const FilePolicy& files_;
  const DiskLimits& limits_;
  int disk_;
  PackedTree& packed_;
  EntryStamp disk_stamp_;
  std::vector<Item> items_;  ///< Each folder comes before what it holds.
  uint64_t bytes_ = 0;
};

}  // namespace

uint64_t pack_workspace(const Policy& policy, const DiskLimits& limits, int disk, PackedTree& packed) {
  return WorkspacePacker(policy, limits, disk, packed).pack();
}

}  // namespace policyc
