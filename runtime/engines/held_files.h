// The launcher's part in a run whose file rules are held by mounts: placeholders before it, and git's loose ends after.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/engines/job.h"
#include "runtime/git/loose_ends.h"
#include "runtime/sandbox/placeholders.h"

namespace policyc {

/// It must outlive every command. On another engine it only clears up after a crashed run or supervisor.
class HeldFiles {
 public:
  explicit HeldFiles(const Job& job);
  ~HeldFiles();
  HeldFiles(const HeldFiles&) = delete;
  HeldFiles& operator=(const HeldFiles&) = delete;

  /// Has git's linked repositories checked at the end, which is otherwise the supervisor's last job.
  void stand_in_for_supervisor() { checks_git_ = true; }

 private:
  void tie_up_git() const noexcept;

  const Job& job_;
  bool checks_git_;
  int64_t started_ = 0;
  std::optional<Placeholders> placeholders_;
  std::vector<HeldGitConfig> configs_;
};

}  // namespace policyc
