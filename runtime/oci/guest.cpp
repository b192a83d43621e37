#include "runtime/oci/guest.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstddef>

#include "base/files.h"
#include "base/text.h"
#include "runtime/guest/guest.h"
#include "runtime/oci/launcher.h"
#include "runtime/oci/user_namespace.h"
#include "runtime/sandbox/capabilities.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/seccomp.h"

namespace policyc {
namespace {

/// gVisor of 2022 answers EINVAL to a statx with AT_NO_AUTOMOUNT, which `ls` and `stat` make. On ENOSYS the C library
/// uses fstatat.
void spare_gvisor_statx() {
  must(load_filter_without_listener({
           BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statx, 0, 3),
           BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args) + 2 * sizeof(uint64_t)),
           BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, AT_NO_AUTOMOUNT, 0, 1),
           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
       }),
       "adapt to this gVisor");
}

class ContainerHooks : public GuestHooks {
 public:
  explicit ContainerHooks(const OciRuntime& runtime) : runtime_(runtime) {}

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
      struct statx status {};
      if (syscall(SYS_statx, AT_FDCWD, "/", AT_NO_AUTOMOUNT, 0, &status) < 0 && errno == EINVAL) spare_gvisor_statx();
      return;
    }
    const std::vector<std::string_view> words = split(extra, '\0');
    LandlockRuleset rules{.handled = std::stoull(std::string(words.at(0)))};
    for (size_t i = 1; i < words.size(); i += 2)
      rules.grants.push_back({std::string(words[i]), std::stoull(std::string(words.at(i + 1)))});
    if (!LandlockDomain(rules).enter()) fail_to("confine the container");
  }

 private:
  const OciRuntime& runtime_;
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
  for (int i = std::stoi(arguments[3]); i > 0; --i) {
    if (!write_all(UniqueFd(runtime.link_fd + i).get(), "0")) fail_to("join the run's cgroup");
  }
  become_in_new_namespace(std::stoul(arguments[1]), std::stoul(arguments[2]));
  bound_capabilities(0);
  if (!keep_only(0)) fail_to("drop capabilities");
  // The kernel counts by user namespace, so the runtime's threads are not among these.
  if (const rlim_t ceiling = std::stoull(arguments[4]); ceiling != 0) {
    rlimit limit{};
    must(getrlimit(RLIMIT_NPROC, &limit), "read the process limit");
    limit = {std::min(limit.rlim_cur, ceiling), std::min(limit.rlim_max, ceiling)};
    must(setrlimit(RLIMIT_NPROC, &limit), "limit the processes");
  }
  ContainerHooks hooks(runtime);
  run_guest(hooks);
}

}  // namespace policyc
