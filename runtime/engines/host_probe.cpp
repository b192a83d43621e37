#include "runtime/engines/host_probe.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <functional>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/targets/seccomp.h"
#include "runtime/sandbox/mounts.h"
#include "runtime/sandbox/namespaces.h"
#include "runtime/sandbox/network.h"
#include "runtime/sandbox/seccomp.h"

namespace policyc {
namespace {

using ChildBody = std::function<void()>;

/// Runs `attempt` in the process that `start` forks, and returns the message of what it threw.
std::string problem_in_child(const std::function<pid_t(const ChildBody&)>& start, const ChildBody& attempt) {
  std::pair<UniqueFd, UniqueFd> ends = make_pipe();
  try {
    const pid_t child = start([&] {
      try {
        attempt();
      } catch (const std::exception& error) {
        write_all(ends.second.get(), error.what());
      }
      _exit(0);
    });
    ends.second.reset();
    const Result<std::string> message = read_all(ends.first.get(), 4096);
    int status = 0;
    waitpid(child, &status, 0);
    return message && status == 0 ? *message : "the attempt was killed";
  } catch (const Error& error) {
    return error.what();
  }
}

pid_t fork_to_run(const ChildBody& body) {
  const pid_t child = must(fork(), "fork");
  if (child == 0) body();
  return child;
}

std::string landlock_problem() {
  const int abi = host_facts().landlock_abi;
  if (abi >= kOldestLandlockAbi) return {};
  return abi == 0 ? "Landlock is not available" : cat("Landlock ABI ", abi, " is too old");
}

std::string listener_problem() {
  return problem_in_child(fork_to_run, [] {
    forbid_new_privileges();
    must(load_filter({BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}), "add a seccomp listener");
  });
}

std::string namespace_problem() {
  std::optional<Namespaces> namespaces;
  return problem_in_child([&](const ChildBody& body) { return namespaces.emplace().fork_inside(body); },
                          [&] { apply_mounts({}, namespaces->ids(), {}); });
}

std::string namespace_fix() {
  const Result<std::string> restricted = read_file("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", 16);
  if (!restricted || trim(*restricted) != "1") {
    return "allow unprivileged user namespaces: see the sysctl user.max_user_namespaces, or the container's seccomp "
           "profile";
  }
  const Result<std::string> executable = read_link_at(AT_FDCWD, "/proc/self/exe");
  std::string profile = executable ? clean_path(*executable + "/../../share/policyc/apparmor/policyc") : "";
  const bool is_installed = access(profile.c_str(), R_OK) == 0;
  if (!is_installed) profile = "/usr/local/share/policyc/apparmor/policyc";
  return cat("AppArmor restricts them here, so ", is_installed ? "" : "run `sudo cmake --install build` and ",
             "load policyc's profile, which covers policyc in /usr/bin and /usr/local/bin: sudo install -m 644 ",
             shell_word(profile), " /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/policyc");
}

}  // namespace

HostFacts host_facts() {
  const long abi = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return {.landlock_abi = abi < 0 ? 0 : static_cast<int>(abi)};
}

bool inside_a_sandbox() { return prctl(kSandboxProbe, 0, 0, 0, 0) < 0 && errno == kSandboxProbeErrno; }

std::vector<std::string> other_device_folders() {
  const Result<std::string> mounts = read_file("/proc/self/mounts", size_t{64} << 20);
  if (!mounts) fail_to("read /proc/self/mounts", mounts.error());
  std::vector<std::string> folders;
  for (const std::string_view line : split(*mounts, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 3 || (fields[2] != "devtmpfs" && fields[2] != "devpts") || is_within(fields[1], "/dev"))
      continue;
    std::string folder(fields[1]);
    for (size_t at = 0; (at = folder.find('\\', at)) != std::string::npos; ++at) {  // Such as \040 for a space.
      folder.replace(at, 4, 1, static_cast<char>(std::stoi(folder.substr(at + 1, 3), nullptr, 8)));
    }
    folders.push_back(std::move(folder));
  }
  return folders;
}

std::vector<HostCheck> check_host() {
  return {
      {"Landlock", landlock_problem(), "use Linux 5.19 or newer, with \"landlock\" in the lsm= boot parameter"},
      {"seccomp listener", listener_problem(),
       "use Linux 5.19 or newer, outside any tool that already holds a seccomp listener"},
      {"user namespaces", namespace_problem(), namespace_fix()},
  };
}

}  // namespace policyc
