#include "runtime/engines/held_files.h"

#include <sys/prctl.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/git/linked_repositories.h"
#include "runtime/sandbox/landlock.h"

namespace policyc {

HeldFiles::HeldFiles(const Job& job) : job_(job), checks_git_(job.plan.host.lacks_listener) {
  placeholders_.emplace(job.plan.mounts, job.policy.places.home);
  started_ = file_clock_now();
  for (const Hold& hold : job.plan.mounts.holds) {
    if (name_of(hold.path).starts_with("config") && job.policy.files.gate(hold.path) == GateKind::kGitConfig)
      configs_.emplace_back(hold.path);
  }
}

HeldFiles::~HeldFiles() {
  placeholders_.reset();
  if (!checks_git_) return;
  try {
    std::thread([this] { tie_up_git(); }).join();
  } catch (const std::system_error& error) {
    tell(cat("git's folders were not checked after the run: ", error.what()));
  }
}

/// Not in the sandbox, where mounts cover the config and /tmp is not git's. Landlock confines just this thread.
void HeldFiles::tie_up_git() const noexcept {
  try {
    LandlockRuleset ruleset = job_.plan.landlock.supervisor;
    std::erase_if(ruleset.grants, [&](const LandlockGrant& grant) {
      return std::ranges::count(job_.plan.mounts.writable, grant.path) == 0;
    });
    const LandlockDomain domain(ruleset);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || !domain.enter()) fail_to("confine the check");
    for (const HeldGitConfig& config : configs_) config.vet(job_.policy);
    for (const std::string& folder : job_.plan.mounts.git_folders)
      tidy_git_folder(folder, job_.plan.mounts.holds, started_);
    for (const std::string& notice : disarm_linked_repositories(job_.policy, started_)) tell(notice);
  } catch (const std::exception& error) {
    tell(cat("git's folders were not checked after the run: ", error.what()));
  }
}

}  // namespace policyc
