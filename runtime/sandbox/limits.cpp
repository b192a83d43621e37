#include "runtime/sandbox/limits.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/limits.h"
#include "compiler/policy/policy.h"

namespace policyc {
namespace {

std::string limit_line(const Rule& rule) {
  return cat(rule.key, " = ", rule.key == "limits.processes" ? rule.text : in_quotes(rule.text));
}

[[noreturn]] void refuse_limit(const Rule& rule, std::string_view reason) {
  throw Error(cat("nothing was run: ", limit_line(rule), " (", rule.origin.str(), ") cannot be held: ", reason,
                  "\n  to fix it: remove the limit, or start where you may make cgroups, as under "
                  "systemd-run --user --scope"));
}

/// The kernel exempts the machine's root, whatever a user namespace calls it, so only trying tells.
bool process_rlimit_binds() {
  rlimit before{};
  must(getrlimit(RLIMIT_NPROC, &before), "read the process limit");
  const rlimit none{0, before.rlim_max};
  must(setrlimit(RLIMIT_NPROC, &none), "try a process limit");
  const pid_t child = fork();
  if (child == 0) _exit(0);
  const bool refused = child < 0 && errno == EAGAIN;
  if (child > 0) waitpid(child, nullptr, 0);
  must(setrlimit(RLIMIT_NPROC, &before), "restore the process limit");
  return refused;
}

}  // namespace

Denial limit_reached(const Rule& rule) {
  const std::string source = rule.origin.str();
  return {DenialKind::kLimit, rule.key.substr(rule.key.find('.') + 1), limit_line(rule), source,
          rule.origin.layer == Layer::kAdministrator ? "" : cat("raise ", rule.key, " in ", source)};
}

Limits::Limits(const Policy& policy) : policy_(policy) {
  if (const std::optional<Rule>& rule = policy.settings.limits.memory) {
    try {
      memory_ = &cgroup_for("memory");
      memory_->limit_memory(parse_memory(rule->text).value());
    } catch (const Error& error) {
      refuse_limit(*rule, error.what());
    }
  }
  if (const std::optional<Rule>& rule = policy.settings.limits.processes) {
    try {
      hold_processes(parse_process_count(rule->text).value());
    } catch (const Error& error) {
      refuse_limit(*rule, error.what());
    }
  }
}

void Limits::hold_processes(uint64_t count) {
  try {
    processes_ = &cgroup_for("pids");
  } catch (const Error&) {
    if (!process_rlimit_binds()) throw;
    thread_ceiling_ = count + 1;  // The kernel counts by user namespace, and the supervisor is in the sandbox's.
    return;
  }
  processes_->limit_processes(count);
}

const Cgroup& Limits::cgroup_for(std::string_view controller) {
  const std::optional<CgroupSite> site = find_cgroup_site(disk(), controller);
  if (!site) throw Error(cat("no cgroup here offers the ", controller, " controller"));
  for (const Cgroup& made : cgroups_) {
    if (made.site().mount != site->mount) continue;
    // A process is in one group of a hierarchy, so joining a second would lift the first one's limit.
    if (made.site().parent == site->parent) return made;
    throw Error("the memory and pids controllers are offered by different cgroups");
  }
  for (const PathRule& rule : policy_.files.rules()) {
    if (rule.effect != PathEffect::kAllowWrite) continue;
    const std::string& base = rule.pattern.base();
    if (is_within(base, site->mount) || is_within(site->mount, base)) {
      throw Error(cat("the command could leave its cgroup, since it may write to ", printable(base)));
    }
  }

  std::list<Cgroup> fresh;
  const Cgroup& cgroup = fresh.emplace_back(*site);
  cgroup.inherit_limits();
  UniqueFd members(open(cgroup.members_file().c_str(), O_WRONLY | O_CLOEXEC));
  if (!members) fail_to(cat("open ", cgroup.members_file()));
  members_files_.push_back(std::move(members));
  cgroups_.splice(cgroups_.end(), fresh);
  return cgroup;
}

bool Limits::take_on() const {
  const auto joins = [](const UniqueFd& members) { return write_all(members.get(), "0"); };
  if (!std::ranges::all_of(members_files_, joins)) return false;
  if (!thread_ceiling_) return true;
  rlimit limit{};
  if (getrlimit(RLIMIT_NPROC, &limit) < 0) return false;
  limit = {std::min<rlim_t>(limit.rlim_cur, *thread_ceiling_), std::min<rlim_t>(limit.rlim_max, *thread_ceiling_)};
  return setrlimit(RLIMIT_NPROC, &limit) == 0;
}

std::vector<Denial> Limits::hits() const {
  const LimitSettings& limits = policy_.settings.limits;
  std::vector<Denial> found;
  if (limits.memory && memory_->ran_out_of_memory()) found.push_back(limit_reached(*limits.memory));
  if (limits.processes && processes_ != nullptr && processes_->refused_a_process()) {
    found.push_back(limit_reached(*limits.processes));
  }
  return found;
}

}  // namespace policyc
