#include "runtime/oci/guest.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/guest/guest.h"
#include "runtime/oci/launcher.h"
#include "runtime/oci/user_namespace.h"
#include "runtime/sandbox/capabilities.h"
#include "runtime/sandbox/landlock.h"

namespace policyc {
namespace {

/// Only a gVisor that needs it gets the shim.
void mend_old_gvisor() {
  struct statx status {};
  if (syscall(SYS_statx, AT_FDCWD, "/", AT_NO_AUTOMOUNT, 0, &status) == 0 || errno != EINVAL) return;
  const std::string shim = join_path(kOciScratchFolder, "stat.so");
  write_file_atomically(shim, stat_shim_bytes(), 0555);
  write_file_atomically(kOciPreloadList, shim + '\n', 0444);
}

LandlockRuleset parse_guest_rules(std::string_view text) {
  const std::vector<std::string_view> words = split(text, '\0');
  LandlockRuleset rules{.handled = std::stoull(std::string(words.at(0)))};
  for (size_t i = 1; i < words.size(); i += 2)
    rules.grants.push_back({std::string(words[i]), std::stoull(std::string(words.at(i + 1)))});
  return rules;
}

class ContainerHooks : public GuestHooks {
 public:
  ContainerHooks(const OciRuntime& runtime, int cgroups, rlim_t thread_ceiling)
      : runtime_(runtime), cgroups_(cgroups), thread_ceiling_(thread_ceiling) {}

  UniqueFd open_link() override {
    UniqueFd link(must(fcntl(runtime_.link_fd, F_DUPFD_CLOEXEC, 3), "take the link"));
    if (runtime_.link_fd != STDIN_FILENO) {
      close(runtime_.link_fd);
    } else {
      must(dup2(UniqueFd(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO), "take the link");
    }
    return link;
  }

  void before(const std::string& extra) override {
    if (runtime_.has_own_kernel) {
      mend_old_gvisor();
    } else {
      domain_.emplace(parse_guest_rules(extra));
    }
  }

  void confine() override {
    for (int i = 1; i <= cgroups_; ++i) {
      if (!write_all(runtime_.link_fd + i, "0")) fail_to("put the command under its limits");
    }
    if (thread_ceiling_ != 0) {  // The kernel counts by user namespace, so the runtime's threads are not among these.
      rlimit limit{};
      must(getrlimit(RLIMIT_NPROC, &limit), "read the process limit");
      limit = {std::min(limit.rlim_cur, thread_ceiling_), std::min(limit.rlim_max, thread_ceiling_)};
      must(setrlimit(RLIMIT_NPROC, &limit), "put the command under its limits");
    }
    if (domain_ && !domain_->enter()) fail_to("confine the command");
  }

 private:
  const OciRuntime& runtime_;
  int cgroups_;
  rlim_t thread_ceiling_;
  std::optional<LandlockDomain> domain_;
};

}  // namespace

std::vector<std::string> oci_guest_arguments(const OciRuntime& runtime, size_t cgroups,
                                             std::optional<uint64_t> thread_ceiling) {
  return {cat(runtime.program), cat(geteuid()), cat(getegid()), cat(cgroups), cat(thread_ceiling.value_or(0))};
}

std::string oci_guest_rules(const Plan& plan) {
  const LandlockRuleset& rules = plan.landlock.supervisor;
  std::string text = cat(rules.handled | (plan.landlock.command.handled & landlock::kResolveUnix), '\0');
  for (const auto& [path, access] : rules.grants) text += cat(path, '\0', access, '\0');
  return cat(text, kOciScratchFolder, '\0', rules.handled);
}

void run_oci_guest(const std::vector<std::string>& arguments) {
  if (arguments.size() != 5) throw Error("only an engine starts `policyc guest`");
  const OciRuntime& runtime = arguments[0] == kRunsc.program ? kRunsc : kRunc;
  prepare_guest_network();
  become_in_new_namespace(std::stoul(arguments[1]), std::stoul(arguments[2]));
  bound_capabilities(0);
  if (!keep_only(0)) fail_to("drop capabilities");
  ContainerHooks hooks(runtime, std::stoi(arguments[3]), std::stoull(arguments[4]));
  run_guest(hooks);
}

}  // namespace policyc
