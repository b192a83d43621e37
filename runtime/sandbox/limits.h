// Holds the command to `limits.memory` and `limits.processes`. The launcher and the supervisor stay outside them, so
// neither is killed or starved. With no limit set, nothing here makes a system call.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"
#include "runtime/sandbox/cgroup.h"
#include "state/denial.h"

namespace policyc {

struct Policy;
struct Rule;

/// What is reported when the limit that `rule` sets is hit.
Denial limit_reached(const Rule& rule);

class Limits {
 public:
  /// For the launcher, while it has one thread. Throws, naming the limit, if one cannot be held.
  explicit Limits(const Policy& policy);

  /// For the command's process, just before it execs. Allocates nothing. False, with errno set, on failure.
  bool take_on() const;
  /// For a process that cannot call `take_on`: it joins by writing "0" to each.
  const std::vector<UniqueFd>& members_files() const { return members_files_; }
  /// Set if RLIMIT_NPROC stands in for a cgroup: the most threads that the user namespace may hold.
  std::optional<uint64_t> thread_ceiling() const { return thread_ceiling_; }

  /// For the launcher, once the command has ended: the limits that the cgroups say were hit.
  std::vector<Denial> hits() const;

 private:
  const Cgroup& cgroup_for(std::string_view controller);
  void hold_processes(uint64_t count);

  const Policy& policy_;
  std::list<Cgroup> cgroups_;
  std::vector<UniqueFd> members_files_;  ///< The kernel judges a write by who opened the file.
  const Cgroup* memory_ = nullptr;
  const Cgroup* processes_ = nullptr;
  std::optional<uint64_t> thread_ceiling_;
};

}  // namespace policyc
