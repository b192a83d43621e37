#include "runtime/vm/workspace_disk.h"

#include <fcntl.h>

#include <csignal>
#include <set>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/policy.h"
#include "compiler/sources/protected_paths.h"
#include "runtime/git/linked_repositories.h"
#include "runtime/supervisor/made_settings.h"
#include "runtime/vm/changes.h"
#include "runtime/vm/workspace_pack.h"
#include "state/ledger.h"

namespace policyc {
namespace {

/// Ctrl-C must not leave half of the changes made.
class SignalsPutOff {
 public:
  SignalsPutOff() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsPutOff() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsPutOff(const SignalsPutOff&) = delete;
  SignalsPutOff& operator=(const SignalsPutOff&) = delete;

 private:
  sigset_t before_{};
};

void record_guests_settings(const Policy& policy, const std::vector<ChangeStep>& steps,
                            std::vector<std::string>& notices) {
  const NestedSettings nested(policy.places);
  std::set<std::string> made;
  for (const ChangeStep& step : steps) {
    const bool makes =
        step.record.kind != RecordKind::kRemoved && (step.record.kind != RecordKind::kFolder || !step.old);
    if (makes && is_unvetted_setting(policy, nested, step.path)) made.insert(step.path);
  }
  if (made.empty()) return;
  note_made_settings(policy, made, notices);
  try {
    Ledger& ledger = Ledger::of(policy.places.private_folder);
    ledger.open_for_writing();
    for (const std::string& path : made) {
      const UniqueFd folder = open_without_links(AT_FDCWD, std::string(parent_of(path)), O_PATH);
      ledger.record(folder.get(), std::string(name_of(path)), path, [] { return 0L; });
    }
  } catch (const Error& error) {
    notices.push_back(cat("later runs cannot change them: ", error.what()));
  }
}

}  // namespace

WorkspaceDisk::WorkspaceDisk(const Policy& policy, DiskLimits limits)
    : policy_(policy), limits_(limits), packed_(std::make_unique<PackedTree>()) {}

WorkspaceDisk::~WorkspaceDisk() = default;

const std::vector<DiskRoot>& WorkspaceDisk::roots() const { return packed_->roots; }

uint64_t WorkspaceDisk::pack(int disk) {
  *packed_ = {};
  try {
    const uint64_t used = pack_workspace(policy_, limits_, disk, *packed_);
    must(ftruncate(disk, static_cast<off_t>(limits_.bytes)), "size the VM's disk");
    return used;
  } catch (const Error& error) {
    throw Error(cat("cannot copy the workspace and the writable folders into the VM: ", error.what()));
  }
}

std::vector<std::string> WorkspaceDisk::apply_changes(int disk, const DenialSink& report) {
  const int64_t started = file_clock_now();
  JudgedChanges judged;
  std::optional<SignalsPutOff> signals;
  try {
    judged = judge_changes(policy_, *packed_, read_changes(disk, *packed_, limits_), disk, report);
    if (judged.steps.empty()) return std::move(judged.notices);
    signals.emplace();
    for (std::string& notice : commit_steps(packed_->roots, judged.steps, disk))
      judged.notices.push_back(std::move(notice));
  } catch (const PartlyCommitted& error) {
    std::vector<std::string> lines = disarm_linked_repositories(policy_, started);
    lines.insert(lines.begin(), error.what());
    throw Error(join(lines, "; "));
  } catch (const Error& error) {
    throw Error(cat(error.what(), "; the workspace is as it was"));
  }
  for (std::string& notice : disarm_linked_repositories(policy_, started)) judged.notices.push_back(std::move(notice));
  record_guests_settings(policy_, judged.steps, judged.notices);
  return std::move(judged.notices);
}

}  // namespace policyc
