#include "runtime/vm/machine.h"

#include "base/text.h"

namespace policyc {
namespace {

std::string given_file(MonitorFile file) { return cat("/proc/self/fd/", static_cast<int>(file)); }

/// Each monitor exits at its own kind of `reboot`, which a panic also causes.
std::string guest_command_line(const VirtualMachine& machine, char reboot, std::string_view channel) {
  std::string line = cat("console=ttyS0 loglevel=3 panic=-1 oops=panic reboot=", reboot,
                         " pci=off i8042.noaux i8042.nomux i8042.dumbkbd cryptomgr.notests");
  // An emulated guest cannot calibrate its clock, and does not speculate. With random addresses, QEMU would translate
  // the C library afresh for each process.
  if (machine.emulated_khz != 0)
    line += cat(" tsc=reliable tsc_early_khz=", machine.emulated_khz,
                " no_timer_check mitigations=off norandmaps init_on_alloc=0");
  return cat(line, " -- guest vm ", channel);
}

}  // namespace

std::vector<std::string> qemu_arguments(const VirtualMachine& machine, bool has_guest) {
  const bool is_emulated = machine.emulated_khz != 0;
  std::vector<std::string> words = {"-nodefaults", "-no-user-config", "-no-reboot"};
  const auto add = [&](const char* flag, const std::string& value) { words.insert(words.end(), {flag, value}); };
  add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
  add("-machine", "microvm,acpi=on,rtc=on,pit=on,pic=on");
  add("-accel", is_emulated ? "tcg" : "kvm");
  add("-cpu",
      is_emulated ? "Nehalem-v1" : "host");  // The oldest with x86-64-v2. Emulating AVX is slower than lacking it.
  add("-smp", cat(machine.processors));
  add("-m", cat(machine.memory_mib, 'M'));
  add("-display", "none");
  add("-nic", "none");
  add("-serial", "stdio");
  add("-kernel", given_file(kKernelFile));
  add("-append", guest_command_line(machine, 't', "serial"));
  if (!has_guest) return words;

  add("-initrd", given_file(kInitramfsFile));
  add("-global", "virtio-mmio.force-legacy=false");
  add("-drive", cat("id=disk,if=none,format=raw,cache=unsafe,file.locking=off,file=", given_file(kDiskFile)));
  add("-device", "virtio-blk-device,drive=disk");
  add("-device", "virtio-serial-device,max_ports=3");
  for (const auto& [port, file] : {std::pair<int, int>{kLinkPort, kLinkFile}, {kViewPort, kViewFile}}) {
    add("-chardev", cat("socket,id=port", port, ",fd=", file));
    add("-device", cat("virtserialport,chardev=port", port, ",nr=", port));
  }
  return words;
}

std::vector<std::string> firecracker_arguments() { return {"--no-api", "--config-file", given_file(kConfigFile)}; }

std::string firecracker_configuration(const VirtualMachine& machine) {
  return cat(R"({"boot-source": {"kernel_image_path": )", in_quotes(given_file(kKernelFile)), R"(, "initrd_path": )",
             in_quotes(given_file(kInitramfsFile)), R"(, "boot_args": )",
             in_quotes(guest_command_line(machine, 'k', "vsock")), "},\n",
             R"("drives": [{"drive_id": "disk", "is_root_device": false, "is_read_only": false, "path_on_host": )",
             in_quotes(given_file(kDiskFile)), "}],\n", R"("machine-config": {"vcpu_count": )", machine.processors,
             R"(, "mem_size_mib": )", machine.memory_mib, "},\n", R"("vsock": {"guest_cid": 3, "uds_path": )",
             in_quotes(kVsockPath), "}}\n");
}

}  // namespace policyc
