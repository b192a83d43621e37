// One virtual machine, as QEMU's command line and as Firecracker's configuration. Neither has a network device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace policyc {

/// The descriptors that a monitor starts with. It is given no path, so nothing is left on disk when it dies.
enum MonitorFile : uint8_t { kKernelFile = 3, kInitramfsFile, kDiskFile, kConfigFile, kLinkFile, kViewFile };

/// The numbers of the guest's virtio-serial or vsock ports.
inline constexpr int kLinkPort = 1;
inline constexpr int kViewPort = 2;

/// Firecracker connects to this path, followed by "_" and the port. The folder is its own.
inline constexpr const char* kVsockFolder = "/run";
inline constexpr const char* kVsockPath = "/run/vsock";

struct VirtualMachine {
  uint64_t memory_mib = 256;
  int processors = 1;
  uint64_t emulated_khz = 0;  ///< The rate of the time stamp counter if the processor is emulated, and 0 under KVM.
};

/// Without `has_guest`, the kernel finds nothing to run, says `kProbeWords` and stops.
std::vector<std::string> qemu_arguments(const VirtualMachine& machine, bool has_guest = true);
inline constexpr const char* kProbeWords = "Unable to mount root";

std::vector<std::string> firecracker_arguments();
std::string firecracker_configuration(const VirtualMachine& machine);

}  // namespace policyc
