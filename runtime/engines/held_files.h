// The launcher's part in a run whose file rules are held by mounts: placeholders before it, and git's loose ends after.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/engines/job.h"
#include "runtime/git/loose_ends.h"
#include "runtime/sandbox/placeholders.h"

namespace policyc {

/// It must outlive every command. On another engine it only clears what a crashed run has left.
class HeldFiles {
 public:
  explicit HeldFiles(const Job& job);
  ~HeldFiles();
  HeldFiles(const HeldFiles&) = delete;
  HeldFiles& operator=(const HeldFiles&) = delete;

 private:
  void tie_up_git() const noexcept;

  const Job& job_;
  int64_t started_ = 0;
  std::optional<Placeholders> placeholders_;
  std::vector<HeldGitConfig> configs_;
};

}  // namespace policyc
