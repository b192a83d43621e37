// What makes a stream of well-formed records a tree that could exist.
#include "base/paths.h"
#include "base/text.h"
#include "runtime/vm/changes.h"

namespace policyc {

GuestChanges read_changes(int disk, const PackedTree& packed, const DiskLimits& limits) {
  GuestChanges changes;
  ArchiveReader reader(disk, ArchiveKind::kChanges, limits);
  while (std::optional<ArchiveRecord> record = reader.next()) {
    const std::string path = path_of_record(packed.roots, *record);
    const RecordKind of_root = packed.roots[record->root].is_folder ? RecordKind::kFolder : RecordKind::kFile;
    if (record->kind == RecordKind::kRoot || (record->path.empty() && record->kind != of_root))
      reject_archive(cat("it replaces the root ", printable(path)));
    if (!changes.emplace(path, std::move(*record)).second) reject_archive(cat("it names ", printable(path), " twice"));
  }

  const auto is_folder = [&](const std::string& path) {
    if (const auto changed = changes.find(path); changed != changes.end())
      return changed->second.kind == RecordKind::kFolder;
    const auto known = packed.entries.find(path);
    return known != packed.entries.end() && known->second.stamp.is_folder();
  };
  std::string checked;
  for (const auto& [path, record] : changes) {
    if (record.path.empty() || parent_of(path) == checked) continue;
    checked = parent_of(path);
    for (std::string above = checked; is_within(above, packed.roots[record.root].path);
         above.resize(above.rfind('/'))) {
      if (!is_folder(above)) reject_archive(cat(printable(path), " is not in a folder"));
      if (changes.contains(above)) break;  // It has had its own turn.
    }
  }
  return changes;
}

}  // namespace policyc
