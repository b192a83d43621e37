#include "runtime/sandbox/namespaces.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "runtime/sandbox/capabilities.h"
#include "runtime/sandbox/raw_syscall.h"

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

/// The helper calls these too, so they allocate nothing, and give errno in place of an exception.
UniqueFd open_process_file(pid_t process, const char* name, int flags) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/%d/%s", process, name);
  return UniqueFd(open(path.data(), flags | O_CLOEXEC));
}

bool write_id_maps(pid_t process, std::string_view users, const IdMaps& ids) {
  const auto set = [process](const char* name, std::string_view value) {
    const UniqueFd file = open_process_file(process, name, O_WRONLY);
    return file && write_all(file.get(), value);
  };
  return (ids.keeps_root_powers() || set("setgroups", "deny")) && set("uid_map", users) && set("gid_map", ids.groups);
}

/// Only a process outside a namespace may map more than its own id there. So a child makes the namespace and ends at
/// once, and the namespace is set up through its remains.
UniqueFd make_inner_namespace(const IdMaps& ids) {
  alignas(16) std::array<char, 16384> stack;
  const pid_t maker = clone([](void*) { return 0; }, stack.data() + stack.size(),
                            CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES, nullptr);
  if (maker < 0) return {};
  UniqueFd inner =
      write_id_maps(maker, ids.users_but_mask_owner, ids) ? open_process_file(maker, "ns/user", O_RDONLY) : UniqueFd();
  raw_syscall(SYS_wait4, maker, 0, __WALL);
  return inner;
}

/// The scheduler often queues a new process behind its parent although another CPU is idle. This moves it there, and
/// leaves it free to run wherever it could before.
void move_to_another_cpu(pid_t process) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) < 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(sched_getcpu(), &others);
  if (sched_setaffinity(process, sizeof others, &others) == 0) sched_setaffinity(process, sizeof allowed, &allowed);
}

IdMaps own_ids_only() { return {identity_map({{geteuid(), 1}}), identity_map({{getegid(), 1}})}; }

/// Every id for a root that may map them.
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

}  // namespace

Namespaces::Namespaces()
    : ids_(plan_id_maps()),
      stack_(mmap(nullptr, kHelperStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)),
      parent_(getpid()) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  if (stack_ != MAP_FAILED) {
    helper_ = clone(run_helper, static_cast<char*>(stack_) + kHelperStackBytes,
                    CLONE_NEWUSER | CLONE_VM | CLONE_FILES | CLONE_CHILD_CLEARTID | SIGCHLD, this, nullptr, nullptr,
                    &probing_);
  }
  const int error = helper_ < 0 ? errno : 0;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) {
    outcome_.result = -error;
    return;
  }
  move_to_another_cpu(helper_);
  if (!write_id_maps(helper_, ids_.users, ids_)) {
    const Outcome failure{"map the user into its namespace", -errno};
    end_helper();
    outcome_ = failure;
  }
  advance_to(kIdsMapped);
}

Namespaces::~Namespaces() {
  end_helper();
  if (stack_ != MAP_FAILED) munmap(stack_, kHelperStackBytes);
}

void Namespaces::end_helper() {
  if (helper_ <= 0) return;
  kill(helper_, SIGKILL);
  waitpid(std::exchange(helper_, -1), nullptr, 0);
}

void Namespaces::end_probe() {
  probing_ = 0;
  raw_syscall(SYS_futex, reinterpret_cast<long>(&probing_), FUTEX_WAKE, 1);
}

bool Namespaces::are_usable() {
  while (helper_ > 0 && probing_ != 0) raw_syscall(SYS_futex, reinterpret_cast<long>(&probing_), FUTEX_WAIT, 1);
  // A container covers parts of /proc, and the kernel then refuses to mount another.
  struct statx settings {};
  statx(AT_FDCWD, "/proc/sys", 0, 0, &settings);
  return helper_ > 0 && can_mount_ && (settings.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0;
}

void Namespaces::advance_to(int stage) {
  stage_ = stage;
  raw_syscall(SYS_futex, reinterpret_cast<long>(&stage_), FUTEX_WAKE_PRIVATE, 1);
}

void Namespaces::wait_for(int stage) {
  for (int now = 0; (now = stage_) < stage;)
    raw_syscall(SYS_futex, reinterpret_cast<long>(&stage_), FUTEX_WAIT_PRIVATE, now);
}

Namespaces::Outcome Namespaces::prepare() {
  long result = raw_syscall(SYS_unshare, CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC);
  if (result < 0) return {"create the mount, network and IPC namespaces", result};
  result = raw_syscall(SYS_mount, 0, reinterpret_cast<long>("/"), 0, MS_REC | MS_SLAVE);
  if (result < 0) return {"detach the mounts from the host's", result};
  can_mount_ = true;
  end_probe();
  wait_for(kIdsMapped);
  if (!open_sandbox_network(network_)) return {"set up the sandbox's loopback", -errno};
  if (!ids_.keeps_root_powers()) return {};
  inner_ = make_inner_namespace(ids_);
  return inner_ ? Outcome{} : Outcome{"create the inner user namespace", -errno};
}

int Namespaces::run_helper(void* self) {
  Namespaces& shared = *static_cast<Namespaces*>(self);
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (raw_syscall(SYS_getppid) != shared.parent_) return 0;
  Outcome outcome = shared.prepare();
  shared.end_probe();
  const bool is_ready = outcome.step == nullptr;
  shared.wait_for(kMayFork);
  if (is_ready)
    outcome = {"create a PID namespace",
               raw_syscall(SYS_clone, CLONE_PARENT | CLONE_PARENT_SETTID | CLONE_NEWPID | SIGCHLD, 0,
                           reinterpret_cast<long>(&shared.child_))};
  if (is_ready && outcome.result == 0) (*shared.body_)();
  shared.outcome_ = outcome;
  ++shared.stage_;  // Publishes what this helper wrote.
  return 0;
}

pid_t Namespaces::fork_inside(const std::function<void()>& body) {
  if (helper_ > 0) {
    body_ = &body;
    advance_to(kMayFork);  // From here this process only waits, so the copy of its memory is a consistent one.
    raw_syscall(SYS_wait4, std::exchange(helper_, -1));
    static_cast<void>(stage_.load());  // To the language and to TSan, this orders the helper's writes; wait4 does not.
  }
  inner_.reset();
  if (child_ > 0) return child_;
  if (outcome_.result == 0) throw Error("the process that makes the namespaces was killed; try again");
  fail_to(outcome_.step, static_cast<int>(-outcome_.result));
}

void Namespaces::leave_mask_owner_behind() {
  if (ids_.keeps_root_powers()) must(setns(inner_.get(), CLONE_NEWUSER), "enter the inner user namespace");
  inner_.reset();
}

}  // namespace policyc
