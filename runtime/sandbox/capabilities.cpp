#include "runtime/sandbox/capabilities.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.h"

namespace policyc {
namespace {

constexpr Capabilities capability_bit(int number) { return Capabilities{1} << number; }

using CapabilityData = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

Capabilities held_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  CapabilityData data{};
  if (syscall(SYS_capget, &header, data.data()) < 0) return 0;
  return Capabilities{data[1].effective} << 32 | data[0].effective;
}

}  // namespace

Capabilities command_capabilities(bool is_root) {
  if (!is_root) return 0;
  return capability_bit(CAP_DAC_OVERRIDE) | capability_bit(CAP_FOWNER) | capability_bit(CAP_CHOWN);
}

Capabilities supervisor_capabilities(bool is_root) {
  return command_capabilities(is_root) | capability_bit(CAP_SYS_PTRACE);
}

bool keep_only(Capabilities kept) {
  kept &= held_capabilities();
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto low = static_cast<uint32_t>(kept);
  const auto high = static_cast<uint32_t>(kept >> 32);
  const CapabilityData data{{{low, low, 0}, {high, high, 0}}};
  return syscall(SYS_capset, &header, data.data()) == 0;
}

void bound_capabilities(Capabilities kept) {
  for (int number = 0; number < 64; ++number) {
    if ((kept & capability_bit(number)) != 0 || prctl(PR_CAPBSET_DROP, number, 0, 0, 0) == 0) continue;
    if (errno == EPERM) return;   // Outside a user namespace. An exec gains nothing all the same, with no_new_privs.
    if (errno == EINVAL) return;  // Past the last one that this kernel has.
    fail_to("drop capabilities");
  }
}

bool can_map_every_id() {
  // A new namespace grants every capability, so root must already hold the ones that it will keep there.
  const Capabilities needed = capability_bit(CAP_SETUID) | capability_bit(CAP_SETGID) | command_capabilities(true);
  return (held_capabilities() & needed) == needed;
}

}  // namespace policyc
