#include "runtime/supervisor/guard.h"

#include <fcntl.h>

#include <chrono>
#include <tuple>

#include "base/paths.h"
#include "base/text.h"
#include "runtime/git/linked_repositories.h"
#include "runtime/supervisor/made_settings.h"

namespace policyc {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";

}  // namespace

Guard::Guard(const Policy& policy, const Plan& plan, DenialSink report)
    : policy_(policy),
      plan_(plan),
      report_(std::move(report)),
      ledger_(Ledger::of(policy.places.private_folder)),
      git_(policy, report_),
      first_umask_(umask(0)) {
  umask(first_umask_);
}

std::shared_lock<std::shared_timed_mutex> Guard::begin_call() {
  std::shared_lock in_hand(calls_);
  std::call_once(first_call_, [this] { nested_.emplace(policy_.places); });
  git_.settle();
  return in_hand;
}

std::vector<std::string> Guard::conclude() {
  // A worker may still be making a change for a command that was killed, which the checks below must see. One that is
  // stuck, as on a dead file server, must not keep them from running.
  constexpr std::chrono::seconds kPatience{5};
  std::ignore = calls_.try_lock_until(std::chrono::system_clock::now() + kPatience);
  if (!nested_) return {};  // Nothing can have been written.
  git_.settle();
  std::vector<std::string> notices = disarm_linked_repositories(policy_, started_);
  const std::lock_guard lock(made_lock_);
  note_made_settings(policy_, made_settings_, notices);
  return notices;
}

bool Guard::must_record(const std::string& path) const {
  return files().is_shared_entry(path) || is_unvetted_setting(policy_, *nested_, path);
}

long Guard::create(const PinnedEntry& entry, const std::function<long()>& make) {
  if (!must_record(entry.path)) return make();
  if (const std::lock_guard lock(made_lock_); !files().is_shared_entry(entry.path)) made_settings_.insert(entry.path);
  return ledger_.record(entry.parent.get(), entry.name, entry.path, make);
}

void Guard::note_granted_folder(const std::string& path, int fd) {
  struct stat status {};
  if (fstat(fd, &status) == 0) granted_folders_[path] = id_of(status);
}

void Guard::note_granted_file(int fd) {
  struct stat status {};
  if (fstat(fd, &status) == 0) granted_files_.insert(id_of(status));
}

void Guard::note_readable(const std::string& path, int fd) {
  struct stat status {};
  if (fstat(fd, &status) == 0) readable_[path] = id_of(status);
}

void Guard::note_own_terminal(int fd) {
  struct stat status {};
  const std::lock_guard lock(terminals_lock_);
  if (fstat(fd, &status) == 0) terminals_[id_of(status)] = UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

bool Guard::is_own_terminal(const struct stat& device) const {
  const std::lock_guard lock(terminals_lock_);
  const auto held = terminals_.find(id_of(device));
  struct stat now {};
  return held != terminals_.end() && fstat(held->second.get(), &now) == 0 && now.st_nlink > 0;
}

/// The devices, and any terminal or /dev/shm file that the command was handed, are the host's under the same names.
bool Guard::is_own_in_dev(const PinnedFile& file) const {
  if (shares_host())
    return is_own_terminal(file.status) || is_within(file.path, "/dev/shm");  // The ledger judges those.
  struct stat own {};
  return (stat("/dev/shm", &own) == 0 && own.st_dev == file.status.st_dev) ||
         (stat("/dev/pts", &own) == 0 && own.st_dev == file.status.st_dev);
}

bool Guard::is_granted(std::string_view folder) const { return has_grant(granted_folders_, folder); }

bool Guard::has_grant(const Grants& grants, std::string_view folder) {
  for (; folder.size() > 1; folder = parent_of(folder)) {
    const auto granted = grants.find(folder);
    if (granted == grants.end()) continue;
    // A grant stays with the inode, so a folder that was removed and made again has none.
    struct stat now {};
    if (lstat(granted->first.c_str(), &now) == 0 && id_of(now) == granted->second) return true;
  }
  return false;
}

Verdict Guard::judge(const PinnedFile& file) const {
  const std::string& path = file.path;
  const bool is_nameless = file.status.st_nlink == 0 && path.ends_with(kDeletedSuffix);
  if (is_nameless || path.starts_with("pipe:") || path.starts_with("socket:")) return {Decision::kAllow};
  if (!path.starts_with('/')) return {Decision::kDeny, "a kernel object that others share", std::string(kBuiltIn)};

  const auto write = [&](std::string_view name) {
    return S_ISDIR(file.status.st_mode) ? files().write_folder(name) : files().write(name);
  };
  Verdict verdict = write(path);
  // The suffix may be the kernel's or part of the name, so both readings must pass.
  if (verdict.allowed() && path.ends_with(kDeletedSuffix)) {
    verdict = write(std::string_view(path).substr(0, path.size() - kDeletedSuffix.size()));
  }
  if (verdict.allowed() && is_within(path, "/dev") && !is_within(path, policy_.places.workspace) &&
      !is_own_in_dev(file)) {
    return {Decision::kDeny, "it belongs to the host's /dev", std::string(kBuiltIn)};
  }
  return verdict;
}

Reply Guard::deny(DenialKind kind, const std::string& target, const Verdict& verdict, int error) const {
  report_({kind, target, verdict.rule, verdict.source, verdict.remedy});
  return Reply::failure(error);
}

Reply Guard::deny_write(const std::string& path, const Verdict& verdict) const {
  // Python, Java, ccache, fontconfig and Debian's Chromium try these unasked, and carry on without.
  const bool is_noise = (path.find("/__pycache__") != std::string::npos || path.starts_with("/tmp/hsperfdata_") ||
                         is_within(path, "/var/cache/fontconfig") || path == "/usr/lib/chromium/extensions" ||
                         path.ends_with("/ccache-tmp")) &&
                        !is_within(path, policy_.places.workspace);
  return is_noise ? Reply::failure(EACCES) : deny(DenialKind::kWrite, path, verdict);
}

void Guard::explain_failure(const Call& call, const NamedPath& path, int error) const {
  if (error != EACCES) return;
  const std::string target = describe_path(call, path);
  if (!files().read(target).allowed()) deny_write(target, files().write(target));
}

ThreadUmask Guard::adopt_umask(const Call& call) const {
  return ThreadUmask(call.creation_mask().value_or(first_umask_));
}

}  // namespace policyc
