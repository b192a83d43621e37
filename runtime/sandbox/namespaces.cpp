#include "runtime/sandbox/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "runtime/sandbox/capabilities.h"

namespace policyc {
namespace {

struct IdRange {
  unsigned long first;
  unsigned long count;
};

std::vector<IdRange> mapped_ranges(const char* map_file) {
  const Result<std::string> text = read_file(map_file, 1 << 16);
  if (!text) fail_to(cat("read ", map_file), text.error());
  std::vector<IdRange> ranges;
  for (const std::string_view line : split(*text, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    ranges.push_back({std::stoul(std::string(fields.at(0))), std::stoul(std::string(fields.at(2)))});
  }
  std::ranges::sort(ranges, {}, &IdRange::first);
  return ranges;
}

std::string identity_map(const std::vector<IdRange>& ranges) {
  std::string text;
  for (const auto& [first, count] : ranges) {
    if (count > 0) text += cat(first, ' ', first, ' ', count, '\n');
  }
  return text;
}

}  // namespace

IdMaps own_ids_only() { return {identity_map({{geteuid(), 1}}), identity_map({{getegid(), 1}})}; }

IdMaps plan_id_maps() {
  if (geteuid() != 0 || !can_map_every_id()) return own_ids_only();
  std::vector<IdRange> users = mapped_ranges("/proc/self/uid_map");
  const auto highest = static_cast<uid_t>(users.back().first + users.back().count - 1);
  if (highest == 0) return own_ids_only();
  IdMaps ids{identity_map(users), identity_map(mapped_ranges("/proc/self/gid_map")), highest};
  --users.back().count;
  ids.users_but_mask_owner = identity_map(users);
  return ids;
}

pid_t fork_into_user_namespace() {
  const long child = syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
  return static_cast<pid_t>(must(child, "create a user namespace"));
}

void write_id_maps(const std::string& process, const IdMaps& ids) {
  if (!ids.keeps_root_powers()) write_setting(cat("/proc/", process, "/setgroups"), "deny");
  write_setting(cat("/proc/", process, "/uid_map"), ids.users);
  write_setting(cat("/proc/", process, "/gid_map"), ids.groups);
}

void enter_other_namespaces() {
  must(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC), "create the mount, network and IPC namespaces");
}

void leave_mask_owner_behind(const IdMaps& ids) {
  if (!ids.keeps_root_powers()) return;
  // Only a process outside a namespace may map more than its own id there. So a child makes the namespace and ends at
  // once, and the namespace is set up through its remains.
  alignas(16) std::array<char, 16384> stack;
  const pid_t maker = must(clone([](void*) { return 0; }, stack.data() + stack.size(),
                                 CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, nullptr),
                           "create the inner user namespace");
  write_id_maps(cat(maker), {ids.users_but_mask_owner, ids.groups, ids.mask_owner});
  const UniqueFd inner(open(cat("/proc/", maker, "/ns/user").c_str(), O_RDONLY | O_CLOEXEC));
  must(inner.get(), "open the inner user namespace");
  waitpid(maker, nullptr, 0);
  must(setns(inner.get(), CLONE_NEWUSER), "enter the inner user namespace");
}

}  // namespace policyc
