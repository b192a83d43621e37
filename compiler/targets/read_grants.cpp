#include "compiler/targets/read_grants.h"

#include <algorithm>
#include <set>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

class HiddenPathSkirter {
 public:
  HiddenPathSkirter(const FilePolicy& policy, const FileView& files) : policy_(policy), files_(files) {
    for (const std::string& path : policy.read_boundaries()) {
      for (std::string_view folder = path; folder != "/" && on_the_way_.insert(folder = parent_of(folder)).second;) {
      }
    }
  }

  std::vector<LandlockGrant> run() {
    descend("/", !policy_.read("/").allowed());
    return std::move(grants_);
  }

 private:
  /// One that can be passed through but not listed, as /home often is, still has the entries that rules lead through.
  std::vector<FolderEntry> entries_of(const std::string& folder) const {
    if (Result<std::vector<FolderEntry>> listed = files_.list(folder)) return std::move(*listed);
    std::vector<FolderEntry> known;
    for (const std::string_view path : on_the_way_) {
      const Result<FileType> type =
          path != "/" && parent_of(path) == folder ? files_.type_of(cat(path)) : Errno{ENOENT};
      if (type) known.push_back({cat(name_of(path)), *type});
    }
    return known;
  }

  void descend(const std::string& folder, bool is_hidden) {
    for (const FolderEntry& entry : entries_of(folder)) {
      std::string path = join_path(folder, entry.name);
      if (entry.type == FileType::kLink || path == "/dev") continue;
      const bool may_differ = is_hidden || std::ranges::binary_search(policy_.read_boundaries(), path);
      const bool hidden = may_differ && !policy_.read(path).allowed();
      const bool is_folder = entry.type == FileType::kFolder;
      if (is_folder && on_the_way_.contains(path)) {
        descend(path, hidden);
      } else if (!hidden) {
        grants_.push_back({std::move(path), landlock::kReadFile | (is_folder ? landlock::kReadDir : 0)});
      }
    }
  }

  const FilePolicy& policy_;
  const FileView& files_;
  std::set<std::string_view> on_the_way_;
  std::vector<LandlockGrant> grants_;
};

}  // namespace

std::vector<LandlockGrant> grants_around_hidden_paths(const FilePolicy& policy, const FileView& files) {
  return HiddenPathSkirter(policy, files).run();
}

bool hides_within_writable(const FilePolicy& policy, const MountPlan& mounts) {
  return std::ranges::any_of(policy.read_boundaries(), [&](const std::string& path) {
    return std::ranges::any_of(mounts.writable, [&](const std::string& root) { return is_within(path, root); });
  });
}

}  // namespace policyc
