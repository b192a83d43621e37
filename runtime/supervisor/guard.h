// What the supervisor's handlers share: the policy, what Landlock has granted, and where denials go.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <string>

#include "compiler/policy/policy.h"
#include "compiler/sources/protected_paths.h"
#include "compiler/targets/plan.h"
#include "runtime/git/git_gate.h"
#include "runtime/supervisor/pin.h"
#include "runtime/supervisor/thread_umask.h"
#include "state/denial.h"
#include "state/ledger.h"

namespace policyc {

using FileId = std::pair<dev_t, ino_t>;

inline FileId id_of(const struct stat& status) { return {status.st_dev, status.st_ino}; }

class Guard {
 public:
  Guard(const Policy& policy, const Plan& plan, DenialSink report);

  const Policy& policy() const { return policy_; }
  const FilePolicy& files() const { return policy_.files; }
  const Plan& plan() const { return plan_; }
  GitGate& git() { return git_; }
  Ledger& ledger() { return ledger_; }

  /// Comes before each call is handled, and its result is kept until the call is done.
  [[nodiscard]] std::shared_lock<std::shared_timed_mutex> begin_call();
  /// Comes once no command is left. Waits for the calls in hand, lets no other begin, and returns notices for the
  /// person.
  std::vector<std::string> conclude();

  /// These two record the command's Landlock rules, before it starts.
  void note_granted_folder(const std::string& path, int fd);
  void note_granted_file(int fd);
  /// Whether the kernel itself would let the command write in `folder`. A wrong answer costs an error, never safety.
  bool is_granted(std::string_view folder) const;
  bool is_granted(const struct stat& file) const { return granted_files_.contains(id_of(file)); }

  bool shares_host() const { return plan_.host.lacks_namespaces; }
  /// These are for such a sandbox.
  void note_readable(const std::string& path, int fd);
  bool is_granted_reading(std::string_view path) const { return has_grant(readable_, path); }
  void note_own_terminal(int fd);
  bool is_own_terminal(const struct stat& device) const;

  /// Whether making `path` has to be recorded, and so cannot be left to the kernel.
  bool must_record(const std::string& path) const;
  /// Runs `make`, which must fail if something has come to be at `entry` since it was pinned, and records it if need
  /// be.
  long create(const PinnedEntry& entry, const std::function<long()>& make);

  /// Whether a file that is held by descriptor may be changed.
  Verdict judge(const PinnedFile& file) const;

  /// Whether `mode` would make a program that runs as root for anyone on the host, where mounts are not `nosuid`.
  bool grants_root(mode_t mode) const { return is_root_ && (mode & (S_ISUID | S_ISGID)) != 0; }
  Reply deny_set_id(const std::string& path) const {
    return deny(DenialKind::kWrite, path, {Decision::kDeny, "root cannot make set-id files", std::string(kBuiltIn)},
                EPERM);
  }

  /// Reports a denial, and gives the failure to answer with.
  Reply deny(DenialKind kind, const std::string& target, const Verdict& verdict, int error = EACCES) const;
  Reply deny_write(const std::string& path, const Verdict& verdict) const;
  /// Names the rule, if there is one, behind a path that could not be resolved because a mask is in the way.
  void explain_failure(const Call& call, const NamedPath& path, int error) const;

  /// Gives this thread the caller's umask, so that the kernel treats modes and default ACLs as it would for the caller.
  ThreadUmask adopt_umask(const Call& call) const;

 private:
  using Grants = std::map<std::string, FileId, std::less<>>;
  static bool has_grant(const Grants& grants, std::string_view folder);
  bool is_own_in_dev(const PinnedFile& file) const;

  const Policy& policy_;
  const Plan& plan_;
  DenialSink report_;
  Ledger& ledger_;
  GitGate git_;
  int64_t started_ = file_clock_now();
  std::shared_timed_mutex calls_;
  std::once_flag first_call_;
  std::optional<NestedSettings> nested_;  ///< Set by the first call.
  std::mutex made_lock_;
  std::set<std::string> made_settings_;
  Grants granted_folders_;
  Grants readable_;
  mutable std::mutex terminals_lock_;
  std::map<FileId, UniqueFd> terminals_;  ///< Held, so that it shows when a number has passed to another terminal.
  std::set<FileId> granted_files_;
  bool is_root_ = geteuid() == 0;
  mode_t first_umask_;
};

}  // namespace policyc
