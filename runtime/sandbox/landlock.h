// Builds and enters Landlock domains.
#pragma once

#include <functional>
#include <string>

#include "base/unique_fd.h"
#include "compiler/targets/landlock.h"

namespace policyc {

class LandlockDomain {
 public:
  /// Told of each grant that took effect, with a descriptor of the folder or file that it is tied to.
  using GrantObserver = std::function<void(const LandlockGrant&, int)>;

  explicit LandlockDomain(const LandlockRuleset& ruleset, const GrantObserver& observe = {});

  /// Grants those of `access` that this domain handles. False if the kernel has no rules for such a file, as with
  /// pipes.
  bool grant(int fd, uint64_t access) const;

  /// Confines the calling thread and all that it starts. Safe between clone and exec. False, with errno set, on
  /// failure.
  bool enter() const;

 private:
  UniqueFd ruleset_;
  uint64_t handled_;
};

}  // namespace policyc
