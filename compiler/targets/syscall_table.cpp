#include "compiler/targets/syscall_table.h"

#include <seccomp.h>

#include <algorithm>

#include "base/spelling.h"
#include "base/text.h"

namespace policyc {
namespace {

// Calls that a distribution's libseccomp may not know, in order of number. Since Linux 5.1 a new call has one number
// on every architecture, unless only one has it.
constexpr int kFirstRecentCall = 444;
constexpr std::string_view kRecentCalls =
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self memfd_secret process_mrelease futex_waitv "
    "set_mempolicy_home_node cachestat fchmodat2 map_shadow_stack futex_wake futex_wait futex_requeue statmount "
    "listmount lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal setxattrat getxattrat listxattrat "
    "removexattrat open_tree_attr file_getattr file_setattr";
constexpr int kFirstRecentX64Call = 335;
constexpr std::string_view kRecentX64Calls = "uretprobe uprobe";

std::vector<Syscall> number_syscalls(Architecture architecture) {
  const bool x64 = architecture == Architecture::kX64;
  std::vector<std::pair<std::string_view, int>> recent;
  const auto count_from = [&recent](int number, std::string_view names) {
    for (const std::string_view name : split(names, ' ')) recent.emplace_back(name, number++);
  };
  count_from(kFirstRecentCall, kRecentCalls);
  std::vector<Syscall> calls(kFirstRecentCall + recent.size());
  if (x64) count_from(kFirstRecentX64Call, kRecentX64Calls);

  const uint32_t token = x64 ? SCMP_ARCH_X86_64 : SCMP_ARCH_AARCH64;
  for (const SyscallGroup& group : syscall_groups()) {
    for (const std::string_view name : split(group.names, ' ')) {
      const auto found = std::ranges::find(recent, name, &decltype(recent)::value_type::first);
      const bool is_recent = found != recent.end();
      const int number = is_recent ? found->second : seccomp_syscall_resolve_name_arch(token, cat(name).c_str());
      if (number >= 0) calls.at(number) = {name, &group, is_recent};
    }
  }
  return calls;
}

std::optional<std::string> problem_with_allowing(std::string_view name, const SyscallGroup& group) {
  if (group.treatment == Treatment::kOptIn) return std::nullopt;
  if (group.treatment == Treatment::kSupervise) return cat(name, " is already available, and ", group.reason);
  if (group.treatment != Treatment::kAllow) return cat(name, " cannot be allowed: ", group.reason);
  if (std::ranges::find(syscall_cases(), name, &SyscallCase::call) == syscall_cases().end()) return std::nullopt;
  return cat(name, " is already available, and the checks on its arguments cannot be lifted");
}

}  // namespace

const std::vector<Syscall>& syscalls_of(Architecture architecture) {
  if (architecture == Architecture::kX64) {
    static const std::vector<Syscall> x64 = number_syscalls(Architecture::kX64);
    return x64;
  }
  static const std::vector<Syscall> arm64 = number_syscalls(Architecture::kArm64);
  return arm64;
}

std::optional<std::string> syscall_rule_problem(std::string_view name, bool allow) {
  if (!allow && (name == "execve" || name == "exit" || name == "exit_group")) {
    return cat(name, " cannot be denied: a command needs it to start or to end");
  }
  std::vector<std::string_view> known;
  for (const SyscallGroup& group : syscall_groups()) {
    for (const std::string_view listed : split(group.names, ' ')) {
      if (listed == name) return allow ? problem_with_allowing(name, group) : std::nullopt;
      known.push_back(listed);
    }
  }
  const std::optional<std::string_view> nearest = nearest_word(name, known);
  return cat("unknown system call ", in_quotes(name), nearest ? cat("; did you mean ", in_quotes(*nearest), '?') : "");
}

}  // namespace policyc
