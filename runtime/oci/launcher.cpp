#include "runtime/oci/launcher.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/targets/devices.h"
#include "runtime/engines/held_files.h"
#include "runtime/engines/launcher.h"
#include "runtime/guest/host_link.h"
#include "runtime/oci/guest.h"
#include "runtime/oci/keeper.h"

namespace policyc {
namespace {

void refuse_what_gvisor_cannot_hold(const Policy& policy) {
  if (const std::optional<Rule>& rule = policy.settings.limits.processes) {
    throw Error(cat("the gvisor engine cannot hold limits.processes (", rule->origin.str(),
                    "): the host does not see gVisor's processes; limits.memory bounds them"));
  }
  for (const PathRule& rule : policy.files.rules()) {
    if (!is_device_grant(rule)) continue;
    throw Error(cat("the gvisor engine cannot hold ", rule.rule->str(), " (", rule.rule->origin.str(),
                    "): gVisor does not pass on the host's devices"));
  }
}

std::string trusted_oci_program(const Job& job, const OciRuntime& runtime) {
  std::vector<std::string> untrusted = job.plan.mounts.writable;
  untrusted.push_back(job.policy.places.workspace);
  std::ranges::copy(job.policy.files.shared_folders(), std::back_inserter(untrusted));
  const std::string search_path = variable(job.policy.places.environment, "PATH");
  if (std::optional<std::string> program = find_runtime_program(runtime.program, search_path, untrusted))
    return *program;
  const std::optional<std::string> passed_over = find_runtime_program(runtime.program, search_path, {});
  throw Error(cat("nothing was run: the ", runtime.engine, " engine needs ", runtime.program,
                  passed_over ? cat(", and a command could have written ", printable(*passed_over)) : "",
                  "\n  to fix it: ", how_to_install(runtime)));
}

OciRoot root_for(const Job& job, const OciRuntime& runtime) {
  constexpr const char* kPreloadFile = "/etc/ld.so.preload";
  std::vector<RootEntry> links;
  if (runtime.has_own_kernel && !disk().type_of(job.rootfs + kPreloadFile))
    links.push_back({kPreloadFile, RootEntry::Kind::kLink, kOciPreloadList, false});
  OciRoot root = lower_oci_root(job.policy, job.plan.mounts, job.rootfs, disk(), links);
  const auto leads_through = [&](const RootEntry& entry) { return is_within(entry.path, job.working_folder); };
  if (!root.shows(job.working_folder) && std::ranges::none_of(root.entries, leads_through)) {
    throw Error(cat("the current folder is not in the container; start in the workspace, or add ",
                    policy_line("filesystem.allow_read", job.working_folder)));
  }
  return root;
}

int launch_oci(const OciRuntime& runtime, const Job& job, Report& report) {
  if (runtime.has_own_kernel) refuse_what_gvisor_cannot_hold(job.policy);
  std::string program = trusted_oci_program(job, runtime);
  if (job.plan.host.landlock_abi < kOldestLandlockAbi) refuse_to_run("this kernel cannot hold the policy");
  HostLink link(job, report);
  const Limits limits(job.policy);
  const HeldFiles held(job);
  ContainerKeeper keeper({job, runtime, std::move(program), root_for(job, runtime), limits});

  GuestSetup setup;
  if (!runtime.has_own_kernel) setup.extra = oci_guest_rules(job.plan);
  setup.trust_folder = join_path(kOciScratchFolder, "trust");
  setup.holds_limits = false;
  setup.runtime = keeper.ended();
  int status = W_EXITCODE(0, SIGKILL);
  try {
    status = link.serve(keeper.take_link(), setup).wait_status;
  } catch (const Error& error) {
    const std::string words = keeper.last_words();
    // Out of memory, the kernel may end the init or all of gVisor in place of the command.
    const auto is_memory = [](const Denial& hit) { return hit.target == "memory"; };
    if (std::ranges::none_of(limits.hits(), is_memory)) throw Error(words.empty() ? error.what() : words);
  }
  for (const Denial& hit : limits.hits()) report.add(hit);
  return status;
}

std::vector<HostCheck> check_oci(const OciRuntime& runtime) {
  std::vector<HostCheck> checks = check_host();
  std::erase_if(checks, [](const HostCheck& check) { return check.feature == "seccomp listener"; });
  const bool is_there = find_runtime_program(runtime.program, variable(current_environment(), "PATH"), {}).has_value();
  checks.push_back({cat(runtime.program), is_there ? "" : "not installed", how_to_install(runtime)});
  return checks;
}

}  // namespace

int launch_container(const Job& job, Report& report) { return launch_oci(kRunc, job, report); }
int launch_gvisor(const Job& job, Report& report) { return launch_oci(kRunsc, job, report); }

std::vector<HostCheck> check_container() { return check_oci(kRunc); }
std::vector<HostCheck> check_gvisor() { return check_oci(kRunsc); }

}  // namespace policyc
