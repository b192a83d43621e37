// Puts each of a guest's changes to the questions that the supervisor asks of a system call, and to one more: whether
// the host has changed the same entry meanwhile.
#include <fcntl.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/policy.h"
#include "runtime/vm/changes.h"
#include "runtime/vm/changes_git.h"

namespace policyc {
namespace {

constexpr size_t kMaxConflictNotices = 20;
constexpr std::string_view kGuestCopySuffix = ".from-vm";
/// Git's files are held in memory from their vetting until they are written.
constexpr uint64_t kMaxVettedBytes = uint64_t{64} << 20;

class ChangeJudge {
 public:
  ChangeJudge(const Policy& policy, const PackedTree& packed, const GuestChanges& changes, int disk,
              const DenialSink& report)
      : policy_(policy), files_(policy.files), packed_(packed), changes_(changes), disk_(disk), report_(report) {}

  JudgedChanges judge() {
    find_refused_files();
    // Where case is ignored, a new name may be that of an entry which is about to go.
    for (const auto& [path, record] : changes_) {
      if (record.kind == RecordKind::kRemoved) remove(path, record.root);
    }
    for (const auto& [path, record] : changes_) {
      if (record.kind == RecordKind::kFolder) {
        place_folder(path, record.root);
      } else if (record.kind != RecordKind::kRemoved) {
        put(path, record);
      }
    }
    for (ChangeStep& step : result_.steps) step.rests_on_type = rests_on_type(step);
    if (conflicts_ > kMaxConflictNotices) {
      result_.notices.push_back(cat("and ", conflicts_ - kMaxConflictNotices,
                                    " more changed outside the VM during the run; look for *", kGuestCopySuffix));
    }
    return std::move(result_);
  }

 private:
  /// Where a folder of the guest's is on the host.
  struct Place {
    std::string path;
    bool is_new = false;
  };

  bool allows(const std::string& path, const Verdict& verdict) const {
    if (!verdict.allowed()) report_({DenialKind::kWrite, path, verdict.rule, verdict.source, verdict.remedy});
    return verdict.allowed();
  }

  bool refuse(const std::string& path, std::string reason) const {
    return allows(path, {Decision::kDeny, std::move(reason), std::string(kBuiltIn)});
  }

  Verdict may_make(const std::string& path, const ArchiveRecord& record) const {
    if (record.kind == RecordKind::kLink) return files_.make_link(path, record.target);
    return record.kind == RecordKind::kFolder ? files_.write_folder(path) : files_.write(path);
  }

  bool rests_on_type(const ChangeStep& step) const {
    if (step.record.kind == RecordKind::kFolder) return false;
    const std::string staged = cat(packed_.roots[step.record.root].path, '/', kStagingPrefix, "0/0");
    return !files_.make_link(step.path).allowed() || !files_.move_to(staged, step.path, FileType::kFolder).allowed();
  }

  /// A rename arrives as a removal and a new file with the same size and time. Refusing only the second would lose it.
  void find_refused_files() {
    for (const auto& [path, record] : changes_) {
      if (record.kind == RecordKind::kFile && record.size > 0 && !files_.write(path).allowed() &&
          files_.gate(path) == GateKind::kNone) {
        refused_files_.emplace(record.size, record.modified.tv_sec, record.modified.tv_nsec);
      }
    }
  }

  /// In the guest the user owns everything. One change that the host's permissions forbid should not fail the rest.
  bool has_right_to(const std::string& path) const {
    const std::string folder(parent_of(path));
    const Result<EntryStamp> stamp = stamp_path(folder);
    if (stamp && (faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, 0) == 0 ||
                  (errno == EACCES && stamp->owner == geteuid() && files_.write_folder(folder).allowed()))) {
      return true;
    }
    return refuse(path, "the user cannot write to its folder on the host");
  }

  void note_conflict(const std::string& path, std::string_view outcome) {
    if (++conflicts_ > kMaxConflictNotices) return;
    result_.notices.push_back(cat(printable(path), " changed outside the VM during the run, so ", outcome));
  }

  const PackedTree::Entry* packed_entry(const std::string& path) const {
    const auto entry = packed_.entries.find(path);
    return entry == packed_.entries.end() ? nullptr : &entry->second;
  }

  /// What will be at `path` once the removals are made.
  std::optional<EntryStamp> present(const std::string& path) const {
    const Result<EntryStamp> stamp = stamp_path(path);
    if (!stamp || removed_.contains(path)) return std::nullopt;
    if (packed_entry(path) == nullptr && removed_inodes_.contains({stamp->device, stamp->inode})) return std::nullopt;
    return *stamp;
  }

  bool is_as_packed(const std::string& path, const std::optional<EntryStamp>& now) const {
    const PackedTree::Entry* known = packed_entry(path);
    if (known == nullptr || !now) return known == nullptr && !now;
    return !known->is_withheld && (now->is_folder() ? known->stamp.is_folder() : now->is_same(known->stamp));
  }

  bool remove_content(const std::string& folder, uint32_t root) {
    const Result<std::vector<FolderEntry>> entries = disk().list(folder);
    if (!entries) return refuse(folder, "it cannot be listed on the host");
    bool is_empty = true;
    for (const FolderEntry& entry : *entries) is_empty = remove(join_path(folder, entry.name), root) && is_empty;
    return is_empty;
  }

  /// Removes what it may at and beneath `path`, as `rm -r` would. True if nothing is left.
  bool remove(const std::string& path, uint32_t root) {
    ChangeStep step{path, {RecordKind::kRemoved, root}, present(path)};
    if (!step.old) return true;
    const Verdict verdict = step.old->is_folder() ? files_.write_folder(path) : files_.write(path);
    const bool is_permitted = verdict.allowed() || pass_git_gate_to_remove(policy_, step);
    if (!is_as_packed(path, step.old)) {
      if (!is_permitted) return allows(path, verdict);
      if (const PackedTree::Entry* known = packed_entry(path); known != nullptr && known->is_withheld)
        return refuse(path, "it was not copied into the VM");
      note_conflict(path, "it was not removed");
      return false;
    }
    // A denied folder may still hold what is writable, as .claude holds worktrees.
    if (step.old->is_folder() && !remove_content(path, root)) return false;
    if (!is_permitted) return allows(path, verdict);
    if (S_ISREG(step.old->mode) &&
        refused_files_.contains({step.old->size, step.old->modified.tv_sec, step.old->modified.tv_nsec})) {
      return refuse(path, "it was moved to a path that cannot be written");
    }
    if (step.old->is_mount_point) return refuse(path, "it is a mount point on the host");
    if (!has_right_to(path)) return false;
    removed_.insert(path);
    removed_inodes_.emplace(step.old->device, step.old->inode);
    result_.steps.push_back(std::move(step));
    return true;
  }

  /// Sends `step` to a free name beside its own. False if the policy does not allow that one.
  bool divert(ChangeStep& step) {
    const std::string stem = join_path(parent_of(step.path), name_of(step.path).substr(0, 200));
    std::string beside = cat(stem, kGuestCopySuffix);
    for (int n = 2; stamp_path(beside) || changes_.contains(beside) || !copies_.insert(beside).second; ++n)
      beside = cat(stem, '.', n, kGuestCopySuffix);
    const bool is_saved = allows(beside, may_make(beside, step.record));
    note_conflict(step.path, is_saved ? cat("the VM's version is beside it as ", printable(name_of(beside)))
                                      : "the VM's version was dropped");
    step = {beside, step.record};
    return is_saved;
  }

  /// The step for `path` in its folder on the host, which is made if need be. Nothing if that was refused.
  std::optional<ChangeStep> locate(const std::string& path, const ArchiveRecord& record, bool& in_new_folder) {
    in_new_folder = false;
    if (path == packed_.roots[record.root].path) return ChangeStep{path, record, present(path)};
    const std::optional<Place> parent = place_folder(std::string(parent_of(path)), record.root);
    if (!parent) return std::nullopt;
    in_new_folder = parent->is_new;
    const std::string place = join_path(parent->path, name_of(path));
    if (place != path && !allows(place, may_make(place, record))) return std::nullopt;
    return ChangeStep{place, record, in_new_folder ? std::nullopt : present(place)};
  }

  std::optional<Place> place_folder(const std::string& path, uint32_t root) {
    if (const auto known = places_.find(path); known != places_.end()) return known->second;
    return places_[path] = judge_folder(path, root);
  }

  bool may_have_mode(const std::string& folder, mode_t mode) const {
    return (mode & (S_IRUSR | S_IXUSR)) == (S_IRUSR | S_IXUSR) || allows(folder, files_.close_folder(folder));
  }

  void judge_folder_mode(const ChangeStep& step, const EntryStamp& now) {
    const PackedTree::Entry* known = packed_entry(step.path);
    if (step.record.mode == (now.mode & 0777) || !allows(step.path, files_.write_folder(step.path))) return;
    if (known == nullptr || known->is_withheld) return;
    if (known->stamp.mode != now.mode) return note_conflict(step.path, "it keeps its mode");
    if (geteuid() != 0 && now.owner != geteuid()) {
      refuse(step.path, "it belongs to another user on the host");
    } else if (may_have_mode(step.path, step.record.mode)) {
      result_.steps.push_back(step);
    }
  }

  std::optional<Place> judge_folder(const std::string& path, uint32_t root) {
    const auto changed = changes_.find(path);
    const bool is_changed = changed != changes_.end();
    bool in_new_folder = false;
    std::optional<ChangeStep> step = locate(
        path, is_changed ? changed->second : record_for(packed_.roots, root, path, packed_.entries.at(path).stamp),
        in_new_folder);
    if (!step) return std::nullopt;
    if (step->old && step->old->is_folder()) {
      if (is_changed) judge_folder_mode(*step, *step->old);
      return Place{step->path};
    }
    if (path == packed_.roots[root].path) throw Error(cat(printable(path), " is no longer a folder"));
    if (!allows(path, files_.write_folder(path)) || !(in_new_folder || has_right_to(step->path))) return std::nullopt;
    if (step->old && !(is_as_packed(path, step->old) ? remove(path, root) : divert(*step))) return std::nullopt;
    step->old.reset();
    if (!may_have_mode(step->path, step->record.mode)) step->record.mode |= S_IRUSR | S_IXUSR;
    result_.steps.push_back(*step);
    return Place{step->path, true};
  }

  /// Whether the host has this very content and mode already.
  bool is_there_already(const ChangeStep& step, const EntryStamp& now) const {
    const ArchiveRecord& record = step.record;
    if (record.kind == RecordKind::kLink) {
      const Result<std::string> target = read_link_at(AT_FDCWD, step.path);
      return target && *target == record.target;
    }
    if (!S_ISREG(now.mode) || (now.mode & 0777) != record.mode || now.size != record.size) return false;
    const UniqueFd file = open_without_links(AT_FDCWD, step.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    std::string own;
    for (uint64_t done = 0; file && done < record.size; done += own.size()) {
      own.resize(std::min<uint64_t>(record.size - done, 1 << 18));
      if (read(file.get(), own.data(), own.size()) != static_cast<ssize_t>(own.size()) ||
          own != read_archive_bytes(disk_, record.offset + done, own.size())) {
        return false;
      }
    }
    return static_cast<bool>(file);
  }

  void put(const std::string& path, const ArchiveRecord& record) {
    Verdict verdict = may_make(path, record);
    const bool is_gated =
        !verdict.allowed() && record.kind == RecordKind::kFile && files_.gate(path) != GateKind::kNone;
    if (!is_gated && !allows(path, verdict)) return;
    bool in_new_folder = false;
    std::optional<ChangeStep> step = locate(path, record, in_new_folder);
    if (!step || !(in_new_folder || has_right_to(step->path))) return;

    const bool conflicts = step->path == path && !is_as_packed(path, step->old);
    if (conflicts && step->old && is_there_already(*step, *step->old)) return;
    if (conflicts || (step->old && step->old->is_mount_point)) {
      if (divert(*step)) result_.steps.push_back(std::move(*step));
      return;
    }
    if (is_gated) {
      const bool has_text = step->path == path && pass_git_gate(policy_, disk_, *step, verdict);
      allows(path, verdict);
      if (!has_text) return;
      vetted_bytes_ += record.size;
      if (vetted_bytes_ > kMaxVettedBytes) reject_archive("too much of git's config");
    } else if (step->old && step->old->is_folder()) {
      if (!remove(path, record.root)) return;
      step->old.reset();
    }
    result_.steps.push_back(std::move(*step));
  }

  const Policy& policy_;
  const FilePolicy& files_;
  const PackedTree& packed_;
  const GuestChanges& changes_;
  int disk_;
  const DenialSink& report_;
  JudgedChanges result_;
  std::map<std::string, std::optional<Place>> places_;
  std::set<std::string> removed_;
  std::set<std::pair<uint64_t, uint64_t>> removed_inodes_;
  std::set<std::tuple<uint64_t, int64_t, int64_t>> refused_files_;
  std::set<std::string> copies_;
  size_t conflicts_ = 0;
  uint64_t vetted_bytes_ = 0;
};

}  // namespace

JudgedChanges judge_changes(const Policy& policy, const PackedTree& packed, const GuestChanges& changes, int disk,
                            const DenialSink& report) {
  return ChangeJudge(policy, packed, changes, disk, report).judge();
}

}  // namespace policyc
