#include "compiler/targets/landlock.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/paths.h"

namespace policyc {
namespace {

/// Each grant costs a few microseconds at every start. Folders past the limit are served by the supervisor.
constexpr size_t kMaxFoldersExamined = 256;

uint64_t write_rights(const HostFacts& host) {
  using namespace landlock;  // NOLINT(google-build-using-namespace)
  return kWriteFile | kRemoveDir | kRemoveFile | kMakeDir | kMakeReg | kMakeSock | kMakeFifo | kMakeSym | kRefer |
         (host.landlock_covers_truncation() ? kTruncate : 0);
}

std::vector<std::string> clear_folders(const FilePolicy& policy, const FileView& files) {
  std::deque<std::string> queue;
  std::set<std::string> seen;
  const auto enqueue = [&](const std::string& folder) {
    if (seen.size() < kMaxFoldersExamined && seen.insert(folder).second) queue.push_back(folder);
  };
  for (const PathRule& rule : policy.rules()) {
    if (rule.effect != PathEffect::kAllowWrite || !rule.pattern.is_literal()) continue;
    const Result<FileType> type = files.type_of(rule.pattern.base());
    if (type && *type == FileType::kFolder) enqueue(rule.pattern.base());
  }
  std::vector<std::string> clear;
  for (; !queue.empty(); queue.pop_front()) {
    const std::string& folder = queue.front();
    const FilePolicy::Reach reach = policy.reach(folder);
    if (reach == FilePolicy::Reach::kClear) clear.push_back(folder);
    if (reach != FilePolicy::Reach::kMixed) continue;
    const Result<std::vector<FolderEntry>> entries = files.list(folder);
    if (!entries) continue;
    for (const FolderEntry& entry : *entries) {
      if (entry.type == FileType::kFolder) enqueue(join_path(folder, entry.name));
    }
  }
  return clear;
}

/// A mask on a file falls off when the host replaces the file, as git does with ~/.git-credentials. So where no command
/// can add files beside it, reading is granted on everything around such a file, and not on the file itself.
void grant_reading_around_masked_files(LandlockRuleset& ruleset, const MountPlan& mounts, const FileView& files) {
  std::set<std::string> withheld;
  std::set<std::string> on_the_way;
  for (const Mask& mask : mounts.masks) {
    const std::string& path = mask.front().path;
    const auto holds_it = [&](const std::string& root) { return is_within(path, root); };
    if (mask.front().is_folder || std::ranges::any_of(mounts.writable, holds_it)) continue;
    withheld.insert(path);
    for (std::string_view folder = path; folder != "/";) on_the_way.emplace(folder = parent_of(folder));
  }
  std::vector<LandlockGrant> grants;
  for (const std::string& folder : on_the_way) {
    const Result<std::vector<FolderEntry>> entries = files.list(folder);
    if (!entries) return;  // What cannot be listed cannot be granted one by one. The masks still stand.
    for (const FolderEntry& entry : *entries) {
      std::string path = join_path(folder, entry.name);
      if (entry.type == FileType::kLink || withheld.contains(path) || on_the_way.contains(path)) continue;
      grants.push_back({std::move(path), landlock::kReadFile});
    }
  }
  if (withheld.empty()) return;
  ruleset.handled |= landlock::kReadFile;
  std::ranges::move(grants, std::back_inserter(ruleset.grants));
}

}  // namespace

LandlockPlan lower_landlock(const FilePolicy& policy, const MountPlan& mounts, const HostFacts& host,
                            const FileView& files) {
  const uint64_t write = write_rights(host);
  const uint64_t write_in_place = write & landlock::kFileRights;
  LandlockPlan plan{host.landlock_abi};
  for (LandlockRuleset* ruleset : {&plan.supervisor, &plan.command}) {
    ruleset->handled = write | landlock::kMakeChar | landlock::kMakeBlock;
    if (host.landlock_scopes_signals()) ruleset->scoped = landlock::kScopeSignal;
    ruleset->grants = {{"/dev", write_in_place}, {"/dev/shm", write}};  // The sandbox's own, with nothing else in it.
  }

  for (const std::string& root : mounts.writable) plan.supervisor.grants.push_back({root, write});
  plan.supervisor.grants.push_back({"/proc", write_in_place});  // For debuggers. It opens only a few names there.

  for (std::string& folder : clear_folders(policy, files)) plan.command.grants.push_back({std::move(folder), write});
  if (host.landlock_covers_unix_sockets()) plan.command.handled |= landlock::kResolveUnix;
  grant_reading_around_masked_files(plan.command, mounts, files);
  return plan;
}

}  // namespace policyc
