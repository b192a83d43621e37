#include "runtime/sandbox/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

#include "base/files.h"

namespace policyc {

LandlockDomain::LandlockDomain(const LandlockRuleset& ruleset, const GrantObserver& observe)
    : handled_(ruleset.handled) {
  // An older kernel accepts this longer form as long as the fields that it lacks are zero.
  const struct {
    uint64_t files;
    uint64_t network;
    uint64_t scoped;
  } attributes{ruleset.handled, 0, ruleset.scoped};
  ruleset_ = UniqueFd(must(syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0), "use Landlock"));

  for (const LandlockGrant& wanted : ruleset.grants) {
    const UniqueFd target = open_without_links(AT_FDCWD, wanted.path, O_PATH);
    if (target && grant(target.get(), wanted.access) && observe) observe(wanted, target.get());
  }
}

bool LandlockDomain::grant(int fd, uint64_t access) const {
  const landlock_path_beneath_attr rule{access & handled_, fd};
  return syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool LandlockDomain::enter() const { return syscall(SYS_landlock_restrict_self, ruleset_.get(), 0) == 0; }

}  // namespace policyc
