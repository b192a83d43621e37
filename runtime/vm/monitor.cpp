#include "runtime/vm/monitor.h"

#include <poll.h>

#include "base/files.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "runtime/vm/console.h"
#include "runtime/vm/host_tools.h"
#include "runtime/vm/machine.h"

namespace policyc {
namespace {

constexpr int kKvmProbeMilliseconds = 5000;

/// Inside another VM, /dev/kvm may be there and yet boot nothing. The answer is kept until the host restarts.
bool kvm_boots(const std::string& qemu, const GuestKernel& kernel) {
  if (!can_open_kvm()) return false;
  const Result<std::string> boot = read_file("/proc/sys/kernel/random/boot_id", 64);
  const std::string key = sha256_hex(cat(boot ? *boot : "", file_stamp(qemu)));
  const std::string note = kernel.entry + ".kvm";
  if (const Result<std::string> known = read_file(note, 128); known && known->starts_with(key))
    return known->ends_with("yes");

  auto [output, writer] = make_pipe();
  Jail jail = monitor_jail(qemu, writer.get());
  jail.files.push_back(kernel.image.get());
  jail.devices.emplace_back("/dev/kvm");
  JailedProcess probe(jail, [&] { become_monitor(qemu, qemu_arguments({}, false)); });
  Console console(std::move(output), probe, kLongestVmSilence);
  pollfd ended{probe.pidfd(), POLLIN, 0};
  poll(&ended, 1, kKvmProbeMilliseconds);
  console.finish();
  write_file_atomically(note, cat(key, console.said(kProbeWords) ? " yes" : " no"), 0600);
  return console.said(kProbeWords);
}

}  // namespace

Jail monitor_jail(const std::string& program, int console) {
  const std::string prefix(parent_of(parent_of(program)));
  return {.files = {-1, console, console},
          .readable = {program, join_path(prefix, "lib"), join_path(prefix, "share/qemu"), "/usr", "/lib", "/lib64",
                       "/nix/store", "/etc/ld.so.cache", "/sys/devices/system/cpu", "/dev/urandom"},
          .devices = {"/dev/null"}};
}

void become_monitor(const std::string& program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), program);
  execve(program.c_str(), exec_words(arguments).data(), exec_words({}).data());
  fail_to(cat("start ", printable(program)));
}

bool can_open_kvm() { return access("/dev/kvm", R_OK | W_OK) == 0; }

bool must_emulate(const Environment& environment, const std::string& qemu, const GuestKernel& kernel) {
  const std::string wanted = variable(environment, "POLICYC_VM_ACCEL");
  if (wanted == "emulation") return true;
  if (!wanted.empty() && wanted != "kvm")
    throw Error(cat("POLICYC_VM_ACCEL is ", in_quotes(wanted), "; use kvm or emulation"));
  if (kvm_boots(qemu, kernel)) return false;
  const char* reason = can_open_kvm() ? "KVM boots no guest here" : "/dev/kvm cannot be opened";
  if (wanted == "kvm") throw Error(cat("nothing was run: POLICYC_VM_ACCEL is kvm, but ", reason));
  tell(cat(reason, ", so the VM is emulated: it is slower, and QEMU does not promise that emulation isolates"));
  return true;
}

uint64_t time_stamp_khz() {
#ifdef __x86_64__
  using Clock = std::chrono::steady_clock;
  // Being descheduled between two readings would spoil the rate, so such a pair is taken again.
  const auto sample = [] {
    for (int tries = 0;; ++tries) {
      const uint64_t ticks = __builtin_ia32_rdtsc();
      const Clock::time_point time = Clock::now();
      if (__builtin_ia32_rdtsc() - ticks < 5000 || tries == 100) return std::pair(ticks, time);
    }
  };
  const auto [first_ticks, first_time] = sample();
  usleep(20'000);
  const auto [ticks, time] = sample();
  return (ticks - first_ticks) * 1'000'000 / std::chrono::nanoseconds(time - first_time).count();
#else
  return 0;
#endif
}

}  // namespace policyc
