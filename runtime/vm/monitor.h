// Starts the program that runs a VM, and finds out whether QEMU can use KVM.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/environment.h"
#include "runtime/vm/guest_kernel.h"
#include "runtime/vm/jail.h"

namespace policyc {

inline constexpr std::chrono::seconds kLongestVmSilence{60};

/// What every monitor needs. Its output goes to `console`.
Jail monitor_jail(const std::string& program, int console);
/// For the body of a `JailedProcess`.
[[noreturn]] void become_monitor(const std::string& program, std::vector<std::string> arguments);

bool can_open_kvm();
/// Follows $POLICYC_VM_ACCEL. Without it, probes KVM and gives a notice if that fails. Throws.
bool must_emulate(const Environment& environment, const std::string& qemu, const GuestKernel& kernel);

/// The rate of the host's time stamp counter, which an emulated processor reads.
uint64_t time_stamp_khz();

}  // namespace policyc
