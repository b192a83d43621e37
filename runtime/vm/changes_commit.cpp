// Makes the steps as one: all content is first written to a staging folder, then renamed into place. What is replaced
// or removed waits in that folder until the last step has succeeded.
#include <fcntl.h>
#include <sys/random.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ranges>
#include <tuple>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/path_rule.h"
#include "runtime/vm/changes.h"

namespace policyc {
namespace {

/// An entry, by a folder that was reached through no link.
struct CommitSpot {
  explicit CommitSpot(const std::string& path)
      : folder(open_without_links(AT_FDCWD, std::string(parent_of(path)), O_PATH | O_DIRECTORY)), name(name_of(path)) {}

  UniqueFd folder;
  std::string name;
};

/// NFS and some FUSE file systems have no flags for renaming.
bool rename_to_free_name(int from_folder, const std::string& from, int to_folder, const std::string& to) {
  if (renameat2(from_folder, from.c_str(), to_folder, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EINVAL) return false;
  if (!stamp_entry(to_folder, to)) return renameat(from_folder, from.c_str(), to_folder, to.c_str()) == 0;
  errno = EEXIST;
  return false;
}

/// Root must not take a file from its owner by replacing it. Anyone else can keep at most the group.
void keep_old_owner(int folder, const std::string& name, const std::optional<EntryStamp>& old) {
  if (!old) return;
  const uid_t owner = geteuid() == 0 ? old->owner : static_cast<uid_t>(-1);
  std::ignore = fchownat(folder, name.c_str(), owner, old->group, AT_SYMLINK_NOFOLLOW);
}

/// Gives the file `from` the free name `to` as well, and fails for any other type, whenever that is swapped in. Where
/// there are no hard links, it copies.
bool link_only_a_file(int from_folder, const std::string& from, int to_folder, const std::string& to) {
  const UniqueFd file = open_without_links(from_folder, from, O_PATH | O_NOFOLLOW);
  const Result<EntryStamp> stamp = file ? stamp_entry(file.get(), "") : Errno{};
  if (!stamp) return false;
  errno = EBUSY;
  if (!S_ISREG(stamp->mode)) return false;
  const std::string pinned = path_through(file);
  if (linkat(AT_FDCWD, pinned.c_str(), to_folder, to.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  const UniqueFd source(open(pinned.c_str(), O_RDONLY | O_CLOEXEC));
  const UniqueFd copy = source ? open_without_links(to_folder, to, O_WRONLY | O_CREAT | O_EXCL, 0600) : UniqueFd();
  if (!copy) return false;
  ssize_t count = 1;
  while (count > 0) count = sendfile(copy.get(), source.get(), nullptr, 1 << 30);
  if (count < 0) {
    const int error = errno;
    unlinkat(to_folder, to.c_str(), 0);
    errno = error;
    return false;
  }
  keep_old_owner(to_folder, to, *stamp);
  fchmod(copy.get(), stamp->mode & 0777);
  futimens(copy.get(), std::array{stamp->modified, stamp->modified}.data());
  return true;
}

/// Writes one of git's files under protected names only.
bool write_vetted_file(const std::string& path, std::string_view text, mode_t mode,
                       const std::optional<EntryStamp>& old, bool replaces) {
  const CommitSpot spot(path);
  const std::string name = replaces ? kGitConfigStaging : spot.name;
  const int folder = spot.folder.get();
  if (replaces) unlinkat(folder, name.c_str(), 0);
  const UniqueFd file = open_without_links(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!file) return false;
  keep_old_owner(folder, name, old);
  if (write_all(file.get(), text) && fchmod(file.get(), mode & 0777) == 0 &&
      (!replaces || renameat(folder, name.c_str(), folder, spot.name.c_str()) == 0)) {
    return true;
  }
  const int error = errno;
  unlinkat(folder, name.c_str(), 0);
  errno = error;
  return false;
}

bool set_folder_mode(const std::string& path, mode_t mode, const timespec* modified = nullptr) {
  const UniqueFd folder = open_without_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  const Result<EntryStamp> stamp = folder ? stamp_entry(folder.get(), "") : Errno{};
  if (!stamp) return false;
  if (modified != nullptr) futimens(folder.get(), std::array{*modified, *modified}.data());
  return fchmod(folder.get(), (stamp->mode & 07000) | mode) == 0;
}

class ChangeCommit {
 public:
  ChangeCommit(const std::vector<DiskRoot>& roots, const std::vector<ChangeStep>& steps, int disk)
      : roots_(roots), steps_(steps), disk_(disk), staged_(steps.size()) {}

  std::vector<std::string> run() {
    try {
      for (size_t index = 0; index < steps_.size(); ++index) stage(index);
      for (size_t index = 0; index < steps_.size(); ++index) make(index);
    } catch (const std::exception& error) {
      roll_back(error.what());
      throw;
    }
    clear_staging();
    return set_modes();
  }

 private:
  struct Staging {
    std::string path;
    UniqueFd folder;
  };
  struct Staged {
    int folder = -1;
    EntryStamp stamp;
  };

  static void need(bool succeeded, const ChangeStep& step) {
    if (!succeeded) fail_to(cat("change ", printable(step.path)));
  }

  static bool is_entry(int folder, const std::string& name, const EntryStamp& expected) {
    const Result<EntryStamp> now = stamp_entry(folder, name);
    return now && now->is_same(expected, true);
  }

  static void expect_entry(int folder, const std::string& name, const EntryStamp& expected, const ChangeStep& step) {
    if (!is_entry(folder, name, expected))
      throw Error(cat(printable(step.path), " changed while it was being replaced"));
  }

  /// A command can write in a read-only folder of its own by changing the mode and back, which leaves no record.
  void open_up(const std::string& folder) {
    if (faccessat(AT_FDCWD, folder.c_str(), W_OK, 0) == 0) return;
    const Result<EntryStamp> stamp = stamp_path(folder);
    if (stamp && set_folder_mode(folder, (stamp->mode & 0777) | S_IRWXU)) opened_.emplace(folder, stamp->mode & 0777);
  }

  /// A rename cannot leave its mount, so each has a staging folder, as high up in the root as the user can write.
  int staging_for(const ChangeStep& step) {
    const std::string parent(parent_of(step.path));
    if (const auto known = staging_by_parent_.find(parent); known != staging_by_parent_.end()) return known->second;
    std::string top = parent;
    std::optional<EntryStamp> nearest;
    const std::string& root = roots_.at(step.record.root).path;
    for (std::string above = parent; is_within(above, root); above.resize(above.rfind('/'))) {
      const Result<EntryStamp> stamp = stamp_path(above);
      if (!stamp || !stamp->is_folder()) continue;
      if (nearest && (stamp->mount != nearest->mount || stamp->device != nearest->device)) break;
      if (!nearest || stamp->owner == geteuid() || faccessat(AT_FDCWD, above.c_str(), W_OK, 0) == 0) top = above;
      nearest = *stamp;
    }
    Staging& staging = stagings_[top];
    if (!staging.folder) {
      uint64_t number = 0;
      must(getrandom(&number, sizeof number, 0), "choose a name");
      const std::string path = join_path(top, cat(kStagingPrefix, number));
      open_up(top);
      const CommitSpot spot(path);
      need(spot.folder && mkdirat(spot.folder.get(), spot.name.c_str(), 0700) == 0, step);
      staging = {path, open_without_links(spot.folder.get(), spot.name, O_PATH | O_DIRECTORY)};
      need(static_cast<bool>(staging.folder), step);
    }
    return staging_by_parent_[parent] = staging.folder.get();
  }

  void stage_content(int folder, const std::string& name, const ChangeStep& step) const {
    const ArchiveRecord& record = step.record;
    UniqueFd file = open_without_links(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    need(static_cast<bool>(file), step);
    for (uint64_t done = 0; done < record.size;) {
      const std::string part =
          read_archive_bytes(disk_, record.offset + done, std::min<uint64_t>(record.size - done, 1 << 18));
      need(write_all(file.get(), part), step);
      done += part.size();
    }
    need(fchmod(file.get(), record.mode) == 0 && close(file.release()) == 0, step);
  }

  static void give_owner_and_time(int folder, const std::string& name, const ChangeStep& step) {
    keep_old_owner(folder, name, step.old);
    const timespec& time = step.record.modified;
    utimensat(folder, name.c_str(), std::array{time, time}.data(), AT_SYMLINK_NOFOLLOW);
  }

  void stage(size_t index) {
    const ChangeStep& step = steps_[index];
    const ArchiveRecord& record = step.record;
    if (record.kind == RecordKind::kFolder || step.vetted_text || step.old_text || (step.old && step.old->is_folder()))
      return;
    const int folder = staged_[index].folder = staging_for(step);
    if (record.kind == RecordKind::kRemoved) return;
    const std::string name = cat(index);
    if (record.kind == RecordKind::kLink) {
      need(symlinkat(record.target.c_str(), folder, name.c_str()) == 0, step);
    } else {
      stage_content(folder, name, step);
    }
    give_owner_and_time(folder, name, step);
    const Result<EntryStamp> stamp = stamp_entry(folder, name);
    need(static_cast<bool>(stamp), step);
    staged_[index].stamp = *stamp;
  }

  void make(size_t index) {
    const ChangeStep& step = steps_[index];
    if (step.record.kind == RecordKind::kFolder && step.old) return;
    open_up(std::string(parent_of(step.path)));
    const CommitSpot spot(step.path);
    need(static_cast<bool>(spot.folder), step);
    if (step.record.kind == RecordKind::kFolder) {
      need(mkdirat(spot.folder.get(), spot.name.c_str(), 0700) == 0, step);
      undo_unlinks(step, AT_REMOVEDIR);
    } else if (step.old && step.old->is_folder()) {
      remove_folder(step, *step.old, spot);
    } else if (step.vetted_text || step.old_text) {
      change_git_file(step, spot);
    } else if (step.rests_on_type) {
      link_in(index, spot);
    } else {
      swap_in(index, spot);
    }
  }

  void undo_unlinks(const ChangeStep& step, int flags) {
    undo_.emplace_back([&step, flags] {
      const CommitSpot spot(step.path);
      return unlinkat(spot.folder.get(), spot.name.c_str(), flags) == 0;
    });
  }

  /// Not by a rename, which overlayfs refuses, and which would take along what has just been put inside.
  void remove_folder(const ChangeStep& step, const EntryStamp& old, const CommitSpot& spot) {
    need(unlinkat(spot.folder.get(), spot.name.c_str(), AT_REMOVEDIR) == 0, step);
    opened_.erase(step.path);
    undo_.emplace_back([this, &step, &old] {
      const CommitSpot again(step.path);
      if (mkdirat(again.folder.get(), again.name.c_str(), 0700) < 0) return false;
      keep_old_owner(again.folder.get(), again.name, old);
      opened_[step.path] = old.mode & 07777;
      return true;
    });
  }

  void change_git_file(const ChangeStep& step, const CommitSpot& spot) {
    if (step.old) expect_entry(spot.folder.get(), spot.name, *step.old, step);
    need(step.vetted_text
             ? write_vetted_file(step.path, *step.vetted_text, step.record.mode, step.old, step.old.has_value())
             : unlinkat(spot.folder.get(), spot.name.c_str(), 0) == 0,
         step);
    if (!step.old) return undo_unlinks(step, 0);
    undo_.emplace_back([&step, old = *step.old] {
      if (!write_vetted_file(step.path, step.old_text.value_or(""), old.mode, old, step.vetted_text.has_value()))
        return false;
      const CommitSpot again(step.path);
      utimensat(again.folder.get(), again.name.c_str(), std::array{old.modified, old.modified}.data(),
                AT_SYMLINK_NOFOLLOW);
      return true;
    });
  }

  /// As `swap_in`, but nothing is renamed out of the staging folder, so a replaced name is empty for a moment.
  void link_in(size_t index, const CommitSpot& spot) {
    const ChangeStep& step = steps_[index];
    const int staging = staged_[index].folder;
    const int folder = spot.folder.get();
    if (step.old) {
      expect_entry(folder, spot.name, *step.old, step);
      const Result<std::string> target = read_link_at(folder, spot.name);
      const std::string kept = cat(index, ".old");
      need(rename_to_free_name(folder, spot.name, staging, kept), step);
      undo_.emplace_back([&step, staging, kept, target] {
        const CommitSpot again(step.path);
        return target ? symlinkat(target->c_str(), again.folder.get(), again.name.c_str()) == 0
                      : link_only_a_file(staging, kept, again.folder.get(), again.name);
      });
      expect_entry(staging, kept, *step.old, step);
    }
    if (step.record.kind == RecordKind::kRemoved) return;
    need(step.record.kind == RecordKind::kLink ? symlinkat(step.record.target.c_str(), folder, spot.name.c_str()) == 0
                                               : link_only_a_file(staging, cat(index), folder, spot.name),
         step);
    undo_unlinks(step, 0);
    if (step.record.kind == RecordKind::kLink) give_owner_and_time(folder, spot.name, step);
  }

  /// Each rename is checked afterwards, as the host, or a command of another run, may have got in between.
  void swap_in(size_t index, const CommitSpot& spot) {
    const ChangeStep& step = steps_[index];
    const int staging = staged_[index].folder;
    const int folder = spot.folder.get();
    const std::string fresh = cat(index);
    const bool puts = step.record.kind != RecordKind::kRemoved;
    bool is_exchanged = false;
    if (step.old) {
      is_exchanged = puts && renameat2(staging, fresh.c_str(), folder, spot.name.c_str(), RENAME_EXCHANGE) == 0;
      const std::string kept = is_exchanged ? fresh : fresh + ".old";
      need(is_exchanged || rename_to_free_name(folder, spot.name, staging, kept), step);
      const Result<EntryStamp> taken = stamp_entry(staging, kept);
      undo_.emplace_back([&step, staging, kept, is_exchanged, was = taken ? *taken : *step.old] {
        const CommitSpot again(step.path);
        if (!is_entry(staging, kept, was)) return false;
        return is_exchanged
                   ? renameat2(staging, kept.c_str(), again.folder.get(), again.name.c_str(), RENAME_EXCHANGE) == 0
                   : rename_to_free_name(staging, kept, again.folder.get(), again.name);
      });
      expect_entry(staging, kept, *step.old, step);
    }
    if (!puts) return;
    if (!is_exchanged) {
      need(rename_to_free_name(staging, fresh, folder, spot.name), step);
      undo_.emplace_back([&step, staging, fresh] {
        const CommitSpot again(step.path);
        return rename_to_free_name(again.folder.get(), again.name, staging, fresh);
      });
    }
    expect_entry(folder, spot.name, staged_[index].stamp, step);
  }

  void roll_back(std::string_view cause) {
    size_t failures = 0;
    for (const std::function<bool()>& undo : std::views::reverse(undo_)) failures += undo() ? 0 : 1;
    if (failures == 0) clear_staging();
    for (const auto& [folder, mode] : std::views::reverse(opened_)) set_folder_mode(folder, mode);
    if (failures == 0) return;
    std::vector<std::string> kept;
    for (const auto& [top, staging] : stagings_) kept.push_back(printable(staging.path));
    throw PartlyCommitted(cat(cause, "; ", failures, " of the VM's changes could not be undone",
                              kept.empty() ? "" : ", and the files that they replaced are in ", join(kept, ", ")));
  }

  void clear_staging() const {
    for (size_t index = 0; index < staged_.size(); ++index) {
      if (staged_[index].folder < 0) continue;
      unlinkat(staged_[index].folder, cat(index).c_str(), 0);
      if (steps_[index].old) unlinkat(staged_[index].folder, cat(index, ".old").c_str(), 0);
    }
    for (const auto& [top, staging] : stagings_) {
      if (staging.path.empty()) continue;
      const CommitSpot spot(staging.path);
      unlinkat(spot.folder.get(), spot.name.c_str(), AT_REMOVEDIR);
    }
  }

  /// Comes last, and from the inside out, as a mode may close a folder.
  std::vector<std::string> set_modes() const {
    std::map<std::string, std::pair<mode_t, const timespec*>> wanted;
    for (const auto& [folder, mode] : opened_) wanted[folder] = {mode, nullptr};
    for (const ChangeStep& step : steps_) {
      if (step.record.kind == RecordKind::kFolder)
        wanted[step.path] = {step.record.mode, step.old ? nullptr : &step.record.modified};
    }
    std::vector<std::string> notices;
    for (const auto& [folder, state] : std::views::reverse(wanted)) {
      if (!set_folder_mode(folder, state.first, state.second) && notices.empty())
        notices.push_back(cat("cannot set the mode of ", printable(folder), ": ", describe_errno(errno)));
    }
    return notices;
  }

  const std::vector<DiskRoot>& roots_;
  const std::vector<ChangeStep>& steps_;
  int disk_;
  std::vector<Staged> staged_;
  std::map<std::string, Staging> stagings_;
  std::map<std::string, int> staging_by_parent_;
  std::map<std::string, mode_t> opened_;  ///< The modes to go back to.
  std::vector<std::function<bool()>> undo_;
};

}  // namespace

std::vector<std::string> commit_steps(const std::vector<DiskRoot>& roots, const std::vector<ChangeStep>& steps,
                                      int disk) {
  return ChangeCommit(roots, steps, disk).run();
}

}  // namespace policyc
