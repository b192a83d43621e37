// What mounts cannot keep a command from making, and git would act on. It is renamed to NAME.refused, with a notice.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file_identity.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/mounts.h"

namespace policyc {

/// With a HEAD, `folder` could pass for a bare repository. False if one is still there.
bool set_aside_stray_head(const std::string& folder);

/// Git writes through a link in its folder, and adopts a git folder that it finds under a submodule's name. `started`
/// is a time from `file_clock_now`, and `holds` are the run's.
void tidy_git_folder(const std::string& git_folder, const std::vector<Hold>& holds, int64_t started);

/// A git config file as it was at the start. Once the host replaces one, a command can write it until the run is ended.
class HeldGitConfig {
 public:
  explicit HeldGitConfig(std::string path);

  /// If the file has been replaced by one that the supervisor would have refused, puts the old content back.
  void vet(const Policy& policy) const;

 private:
  std::string path_;
  Result<FileIdentity> identity_;
  Result<std::string> before_;
};

}  // namespace policyc
