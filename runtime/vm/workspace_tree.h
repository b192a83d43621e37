// Walking a tree without following links, and telling later whether an entry has changed. For host and guest alike.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "runtime/vm/archive.h"

namespace policyc {

struct EntryStamp {
  mode_t mode = 0;
  uid_t owner = 0;
  gid_t group = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t mount = 0;
  uint64_t size = 0;
  timespec modified{};
  timespec changed{};
  bool is_mount_point = false;

  bool is_folder() const { return S_ISDIR(mode); }
  /// Whether it is the same entry, with nothing done to it. A rename or a new hard link moves only the change time.
  bool is_same(const EntryStamp& other, bool despite_renames = false) const;
};

/// Of `name` in `folder`, without following a link; of `folder` itself if `name` is empty.
Result<EntryStamp> stamp_entry(int folder, const std::string& name);
/// The same for a clean path, which must lead through no link.
Result<EntryStamp> stamp_path(const std::string& path);

/// Returns once a further change would get a later time than `time`, which takes one tick at most.
void outwait_file_time(const timespec& time);

/// What went into the VM, by host path.
struct PackedTree {
  struct Entry {
    EntryStamp stamp;
    bool is_withheld = false;  ///< The guest got only a stand-in.
  };

  std::vector<DiskRoot> roots;
  std::map<std::string, Entry> entries;
};

/// Returns whether to enter a folder.
using TreeVisitor =
    std::function<bool(int folder, const std::string& name, const std::string& path, const EntryStamp&)>;

/// Visits the entry `name` of `folder`, known as `path`, then what is beneath it. Sockets, FIFOs and devices are left
/// out. Throws past the archive's limits of depth and length.
void walk_tree(int folder, const std::string& name, const std::string& path, const TreeVisitor& visit,
               size_t depth = 0);

/// All but a link's target.
ArchiveRecord record_for(const std::vector<DiskRoot>& roots, uint32_t root, const std::string& path,
                         const EntryStamp& stamp);
/// The host path. Throws if there is no such root.
std::string path_of_record(const std::vector<DiskRoot>& roots, const ArchiveRecord& record);

}  // namespace policyc
