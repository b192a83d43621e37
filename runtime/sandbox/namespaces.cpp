#include "runtime/sandbox/namespaces.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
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

constexpr size_t kHelperStackBytes = 1 << 20;  // The supervisor's main thread goes on to use it.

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

void write_id_maps(const std::string& process, const IdMaps& ids) {
  if (!ids.keeps_root_powers()) write_setting(cat("/proc/", process, "/setgroups"), "deny");
  write_setting(cat("/proc/", process, "/uid_map"), ids.users);
  write_setting(cat("/proc/", process, "/gid_map"), ids.groups);
}

/// The helper shares errno with the thread that made it, so it cannot use the C library. Gives minus the errno.
long raw_syscall(long number, long a = 0, long b = 0, long c = 0, long d = 0) {
#ifdef __aarch64__
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = 0;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
  return x0;
#else
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = 0;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8) : "rcx", "r11", "memory");
  return number;
#endif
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

Namespaces::Namespaces()
    : stack_(mmap(nullptr, kHelperStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)),
      parent_(getpid()) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  if (stack_ != MAP_FAILED) {
    helper_ = clone(run_helper, static_cast<char*>(stack_) + kHelperStackBytes,
                    CLONE_NEWUSER | CLONE_VM | CLONE_FILES | SIGCHLD, this);
  }
  if (helper_ < 0) result_ = -errno;
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

Namespaces::~Namespaces() {
  if (helper_ > 0) {
    kill(helper_, SIGKILL);
    waitpid(helper_, nullptr, 0);
  }
  if (stack_ != MAP_FAILED) munmap(stack_, kHelperStackBytes);
}

int Namespaces::run_helper(void* self) {
  Namespaces& shared = *static_cast<Namespaces*>(self);
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (raw_syscall(SYS_getppid) != shared.parent_) return 0;

  const char* step = "create the mount, network and IPC namespaces";
  long result = raw_syscall(SYS_unshare, CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC);
  if (result == 0) {
    step = "detach the mounts from the host's";
    result = raw_syscall(SYS_mount, 0, reinterpret_cast<long>("/"), 0, MS_REC | MS_SLAVE);
  }
  while (shared.may_fork_ == 0) raw_syscall(SYS_futex, reinterpret_cast<long>(&shared.may_fork_), FUTEX_WAIT_PRIVATE);
  if (result == 0) {
    step = "create a PID namespace";
    result = raw_syscall(SYS_clone, CLONE_PARENT | CLONE_NEWPID | SIGCHLD);
    if (result == 0) (*shared.body_)();
  }
  shared.step_ = step;
  shared.result_ = result;
  return 0;
}

pid_t Namespaces::fork_inside(const IdMaps& ids, const std::function<void()>& body) {
  if (helper_ > 0) {
    write_id_maps(cat(helper_), ids);
    body_ = &body;
    may_fork_ = 1;  // From here this process only waits, so the copy of its memory is a consistent one.
    raw_syscall(SYS_futex, reinterpret_cast<long>(&may_fork_), FUTEX_WAKE_PRIVATE, 1);
    raw_syscall(SYS_wait4, helper_);
    helper_ = -1;
  }
  if (result_ <= 0) fail_to(step_, result_ < 0 ? static_cast<int>(-result_) : ESRCH);
  return static_cast<pid_t>(result_);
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
