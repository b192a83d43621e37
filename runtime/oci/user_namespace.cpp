#include "runtime/oci/user_namespace.h"

#include <sched.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

namespace policyc {

void become_in_new_namespace(uid_t user, gid_t group) {
  const std::string users = cat(user, ' ', geteuid(), " 1\n");
  const std::string groups = cat(group, ' ', getegid(), " 1\n");
  must(unshare(CLONE_NEWUSER), "create a user namespace");
  if (access("/proc/self/setgroups", F_OK) == 0) write_setting("/proc/self/setgroups", "deny");  // gVisor has none.
  write_setting("/proc/self/uid_map", users);
  write_setting("/proc/self/gid_map", groups);
}

}  // namespace policyc
