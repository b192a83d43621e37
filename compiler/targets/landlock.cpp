#include "compiler/targets/landlock.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/paths.h"
#include "compiler/targets/devices.h"
#include "compiler/targets/read_grants.h"

namespace policyc {
namespace {

/// Each grant costs a few microseconds at every start. Folders past the limit are served by the supervisor.
constexpr size_t kMaxFoldersExamined = 256;
constexpr size_t kMaxNeighbours = 1000;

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

/// Whether a read boundary is readable. Most are plain denies, which need no verdict to be worked out.
bool is_reopened(const FilePolicy& policy, const std::string& path) {
  const auto may_reopen = [&](const PathRule& rule) {
    return (rule.effect == PathEffect::kAllowRead && rule.pattern.covers(path)) ||
           (rule.effect == PathEffect::kDenyRead && !rule.exceptions.empty());
  };
  return std::ranges::any_of(policy.rules(Bearing::kAbove, path), may_reopen) && policy.read(path).allowed();
}

bool is_within_any(std::string_view path, const std::set<std::string_view>& folders) {
  while (path != "/" && !folders.contains(path)) path = parent_of(path);
  return folders.contains(path);
}

/// A mask cannot cover what does not exist yet, and falls off a file that the host replaces, as git does with
/// ~/.git-credentials. So outside the writable folders, reading is granted on all that is around such a path, and not
/// on the path itself.
class ReadGranter {
 public:
  ReadGranter(const FilePolicy& policy, const MountPlan& mounts, const FileView& files) : files_(files) {
    std::set<std::string_view> mounted(mounts.writable.begin(), mounts.writable.end());
    for (const Mask& mask : mounts.masks) {
      if (mask.front().is_folder) mounted.insert(mask.front().path);
    }
    for (const std::string& path : policy.read_boundaries()) {
      if (is_within_any(path, mounted) || is_reopened(policy, path)) continue;
      withheld_.insert(path);
      for (std::string_view folder = path; folder != "/" && on_the_way_.insert(folder = parent_of(folder)).second;) {
      }
    }
  }

  void add_to(LandlockRuleset& ruleset) const {
    if (withheld_.empty()) return;
    ruleset.handled |= landlock::kReadFile;
    grant_within("/", ruleset.grants);
  }

 private:
  void grant_within(const std::string& folder, std::vector<LandlockGrant>& grants) const {
    const Result<std::vector<FolderEntry>> entries = files_.list(folder);
    if (!entries || entries->size() > kMaxNeighbours) {
      grants.push_back({folder, landlock::kReadFile});  // Only the masks stand there.
      return;
    }
    for (const FolderEntry& entry : *entries) {
      std::string path = join_path(folder, entry.name);
      if (entry.type == FileType::kLink || withheld_.contains(path)) continue;
      if (entry.type == FileType::kFolder && on_the_way_.contains(path)) {
        grant_within(path, grants);
      } else {
        grants.push_back({std::move(path), landlock::kReadFile});
      }
    }
  }

  const FileView& files_;
  std::set<std::string_view> withheld_;
  std::set<std::string_view> on_the_way_;
};

/// The sandbox's /dev holds nothing else, unless a workspace is in it.
std::vector<LandlockGrant> device_grants(const FilePolicy& policy, uint64_t write) {
  const uint64_t write_in_place = write & landlock::kFileRights;
  if (policy.reach("/dev") == FilePolicy::Reach::kClear) return {{"/dev", write_in_place}, {"/dev/shm", write}};
  std::vector<LandlockGrant> grants;
  for (const std::string_view device : kSandboxDevices) {
    if (device != "/dev/shm") grants.push_back({std::string(device), write_in_place});
  }
  for (std::string& device : lower_devices(policy)) grants.push_back({std::move(device), write_in_place});
  return grants;
}

/// In the host's /dev, the terminals and /dev/shm are other programs' too. The supervisor opens what is the command's.
std::vector<LandlockGrant> host_device_grants(const FilePolicy& policy, uint64_t write) {
  std::vector<std::string> devices = lower_devices(policy);
  devices.insert(devices.end(), {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"});
  std::vector<LandlockGrant> grants = {{"/dev", landlock::kReadDir}};
  if (policy.reach("/dev/shm") == FilePolicy::Reach::kClear) grants.push_back({"/dev/shm", landlock::kReadFile});
  for (std::string& device : devices)
    grants.push_back({std::move(device), (write & landlock::kFileRights) | landlock::kReadFile});
  return grants;
}

}  // namespace

LandlockPlan lower_landlock(const FilePolicy& policy, const MountPlan& mounts, const HostFacts& host,
                            const FileView& files) {
  const uint64_t write = write_rights(host);
  const uint64_t write_in_place = write & landlock::kFileRights;
  LandlockPlan plan{host.landlock_abi};
  for (LandlockRuleset* ruleset : {&plan.supervisor, &plan.command}) {
    ruleset->handled = write | landlock::kMakeChar | landlock::kMakeBlock;
    if (host.landlock_scopes_signals())
      ruleset->scoped = landlock::kScopeSignal | (host.lacks_namespaces ? landlock::kScopeAbstractUnixSocket : 0);
  }
  plan.supervisor.grants = {{"/dev", write_in_place}, {"/dev/shm", write}};
  plan.command.grants = host.lacks_namespaces ? host_device_grants(policy, write) : device_grants(policy, write);

  for (const std::string& root : mounts.writable) {
    const Result<FileType> type = host.lacks_listener ? files.type_of(root) : FileType::kFolder;
    plan.supervisor.grants.push_back({root, type && *type == FileType::kFolder ? write : write_in_place});
    if (host.lacks_listener) plan.command.grants.push_back(plan.supervisor.grants.back());
  }
  if (host.lacks_listener) plan.command.grants.push_back({"/dev/shm", write});
  if (!mounts.tmp.path.empty()) {
    plan.supervisor.grants.push_back({mounts.tmp.path, write});
    plan.command.grants.push_back({mounts.tmp.path, write | landlock::kReadFile});
  }
  plan.supervisor.grants.push_back({"/proc", write_in_place});  // For debuggers. It opens only a few names there.

  if (!host.lacks_listener) {
    for (std::string& folder : clear_folders(policy, files)) plan.command.grants.push_back({std::move(folder), write});
  }
  if (host.landlock_covers_unix_sockets()) plan.command.handled |= landlock::kResolveUnix;
  if (host.lacks_namespaces) {
    plan.command.handled |= landlock::kReadFile | landlock::kReadDir;
    std::ranges::move(grants_around_hidden_paths(policy, files), std::back_inserter(plan.command.grants));
  } else {
    ReadGranter(policy, mounts, files).add_to(plan.command);
  }
  return plan;
}

}  // namespace policyc
