#include "runtime/vm/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/limits.h"
#include "runtime/guest/host_link.h"
#include "runtime/vm/boot_files.h"
#include "runtime/vm/console.h"
#include "runtime/vm/guest_kernel.h"
#include "runtime/vm/guest_layout.h"
#include "runtime/vm/host_tools.h"
#include "runtime/vm/machine.h"
#include "runtime/vm/monitor.h"
#include "runtime/vm/view_server.h"
#include "runtime/vm/workspace_disk.h"

namespace policyc {
namespace {

struct MonitorKind {
  const char* program;
  const char* remedy;
  bool is_qemu;
};
constexpr MonitorKind kQemu{"qemu-system-x86_64", "install the package qemu-system-x86", true};
constexpr MonitorKind kFirecracker{"firecracker", "install the firecracker package or release, on the PATH", false};

std::vector<HostCheck> check_monitor(const MonitorKind& kind, const Policy* policy) {
  const bool is_missing = find_host_tool(kind.program, policy).empty();
  return {{"an x86-64 processor", kNativeArchitecture == Architecture::kX64 ? "" : "this is another",
           "use --engine gvisor"},
          {"Landlock, which confines the monitor",
           host_facts().landlock_abi >= kOldestLandlockAbi ? "" : "absent or too old",
           "use Linux 5.19 or newer, with Landlock enabled"},
          {kind.program, is_missing ? "not found outside the folders that commands may write to" : "", kind.remedy}};
}

VirtualMachine size_machine(const Policy& policy, uint64_t packed_bytes, bool is_emulated) {
  constexpr uint64_t kUnlimited = uint64_t{2} << 30;
  constexpr uint64_t kKernelMib = 160;
  const std::optional<Rule>& limit = policy.settings.limits.memory;
  // The guest keeps the workspace in memory, where each file fills whole pages.
  const uint64_t mib = ((limit ? parse_memory(limit->text).value_or(kUnlimited) : kUnlimited) + packed_bytes * 2) >> 20;
  cpu_set_t allowed;
  const int processors = !is_emulated && sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return {.memory_mib = (mib + mib / 32 + kKernelMib) / 2 * 2,
          .processors = std::clamp(processors / 2 * 2, 1, 8),
          .emulated_khz = is_emulated ? time_stamp_khz() : 0};
}

GuestSetup guest_setup(const Job& job, const SystemView& view, uint64_t packed_bytes) {
  const Places& places = job.policy.places;
  GuestLayout layout{geteuid(),
                     getegid(),
                     places.home,
                     job.policy.files.shared_folders(),
                     {places.private_folder, join_path(places.private_folder, "tmp")},
                     view.added()};
  layout.shared.emplace_back("/tmp");
  if (!places.cache_folder.empty()) layout.own.push_back(places.cache_folder);
  GuestSetup setup{.extra = layout.pack(), .user = layout.user, .group = layout.group};
  setup.start_time = std::chrono::seconds(120 + (packed_bytes >> 20));
  setup.stop_time = setup.start_time + std::chrono::minutes(5);
  return setup;
}

/// It has no name, so it goes with the last process that holds it.
UniqueFd make_vm_disk(const Places& places) {
  UniqueFd file(open(vm_cache_folder(places).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  return file ? std::move(file) : memory_file({});
}

/// A stream to the guest. QEMU is given a connected socket. Firecracker connects to a listener when the guest does.
struct GuestPort {
  explicit GuestPort(const MonitorKind& kind) {
    std::array<int, 2> ends{};
    if (kind.is_qemu) {
      must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
    } else {
      ends[0] = must(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
      ends[1] = must(fcntl(ends[0], F_DUPFD_CLOEXEC, 0), "make a socket");
    }
    ours = UniqueFd(ends[0]);
    monitors = UniqueFd(ends[1]);
  }

  UniqueFd ours;
  UniqueFd monitors;
};

std::string listen_for_firecracker() {
  must(mount("tmpfs", kVsockFolder, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "size=64k"),
       "mount a folder for sockets");
  for (const auto& [port, file] : {std::pair<int, int>{kLinkPort, kLinkFile}, {kViewPort, kViewFile}}) {
    sockaddr_un address{.sun_family = AF_UNIX};
    cat(kVsockPath, '_', port).copy(address.sun_path, sizeof address.sun_path - 1);
    if (bind(file, reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0 || listen(file, 1) < 0)
      fail_to("listen for the guest");
    close(file);
  }
  return kVsockFolder;
}

/// `monitor` is its pidfd, or -1. Until the monitor's process listens on the socket, it polls as hung up. Accepting
/// then could block for good.
UniqueFd await_guest_port(const MonitorKind& kind, UniqueFd port, int monitor) {
  if (kind.is_qemu) return port;
  const auto deadline = std::chrono::steady_clock::now() + kLongestVmSilence;
  while (std::chrono::steady_clock::now() < deadline) {
    std::array<pollfd, 2> watched{{{port.get(), POLLIN, 0}, {monitor, POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), 1000) <= 0) continue;
    if (watched[1].revents != 0) break;
    const bool is_connected = (watched[0].revents & POLLIN) != 0;
    if (UniqueFd stream{is_connected ? accept4(port.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1}) return stream;
    usleep(1000);
  }
  throw Error("the guest did not start");
}

GuestOutcome run_machine(const MonitorKind& kind, const Job& job, Report& report, const GuestKernel& kernel, int disk,
                         uint64_t packed_bytes) {
  const std::string program = find_host_tool(kind.program, &job.policy);
  const SystemView view(job.policy.files, job.rootfs, job.policy.places);
  const bool is_emulated = kind.is_qemu && must_emulate(job.policy.places.environment, program, kernel);
  const VirtualMachine machine = size_machine(job.policy, packed_bytes, is_emulated);
  UniqueFd initramfs = make_initramfs(kernel.modules);
  const UniqueFd configuration = kind.is_qemu ? UniqueFd() : memory_file(firecracker_configuration(machine));
  GuestPort link(kind);
  GuestPort files(kind);
  auto [output, writer] = make_pipe();

  Jail jail = monitor_jail(program, writer.get());
  jail.files.insert(jail.files.end(), {kernel.image.get(), initramfs.get(), disk, configuration.get(),
                                       link.monitors.get(), files.monitors.get()});
  if (!is_emulated) jail.devices.emplace_back("/dev/kvm");
  if (!kind.is_qemu) jail.make_socket_folder = listen_for_firecracker;
  JailedProcess monitor(
      jail, [&] { become_monitor(program, kind.is_qemu ? qemu_arguments(machine) : firecracker_arguments()); });
  const JailedProcess server(
      {.files = {files.ours.get(), -1, writer.get()}, .readable = view.sources(), .wants_namespaces = false},
      [&] { serve_view(view, await_guest_port(kind, UniqueFd(STDIN_FILENO), -1).get()); });
  for (UniqueFd* given : {&initramfs, &link.monitors, &files.monitors, &files.ours, &writer}) given->reset();
  Console console(std::move(output), monitor, kLongestVmSilence);

  GuestSetup setup = guest_setup(job, view, packed_bytes);
  setup.runtime = monitor.pidfd();
  HostLink host(job, report);
  try {
    return host.serve(await_guest_port(kind, std::move(link.ours), monitor.pidfd()), setup);
  } catch (const Error& error) {
    console.finish();
    throw Error(cat(console.fell_silent() ? "the VM hung" : error.what(), "; the workspace is as it was",
                    console.last_lines()));
  }
}

int launch_vm(const MonitorKind& kind, const Job& job, Report& report) {
  for (const HostCheck& check : check_monitor(kind, &job.policy)) {
    if (!check.problem.empty())
      throw Error(
          cat("nothing was run\n  missing: ", check.feature, " (", check.problem, ")\n  to fix it: ", check.fix));
  }
  const GuestKernel kernel = prepare_guest_kernel(job.policy, kind.is_qemu);
  const UniqueFd disk = make_vm_disk(job.policy.places);
  WorkspaceDisk workspace(job.policy);
  const uint64_t packed_bytes = workspace.pack(disk.get());
  const GuestOutcome outcome = run_machine(kind, job, report, kernel, disk.get(), packed_bytes);
  if (!outcome.is_complete) {
    tell("the VM was ended before it gave its changes back, so the workspace is as it was");
    return outcome.wait_status;
  }
  for (const std::string& notice :
       workspace.apply_changes(disk.get(), [&](const Denial& denial) { report.add(denial); }))
    tell(notice);
  return outcome.wait_status;
}

}  // namespace

int launch_microvm(const Job& job, Report& report) { return launch_vm(kQemu, job, report); }
int launch_firecracker(const Job& job, Report& report) { return launch_vm(kFirecracker, job, report); }

std::vector<HostCheck> check_microvm() {
  std::vector<HostCheck> checks = check_monitor(kQemu, nullptr);
  checks.push_back(check_guest_kernel());
  return checks;
}

std::vector<HostCheck> check_firecracker() {
  std::vector<HostCheck> checks = check_monitor(kFirecracker, nullptr);
  checks.back().feature += ", which policyc's tests have never booted";
  checks.push_back(
      {"KVM", can_open_kvm() ? "" : "/dev/kvm cannot be opened", "join the group kvm, or use --engine microvm"});
  checks.push_back(check_guest_kernel());
  return checks;
}

}  // namespace policyc
