// The two OCI runtimes: how they differ, and where each is installed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

struct OciRuntime {
  std::string_view engine;
  std::string_view program;  ///< Debian's package has the same name.
  std::string_view flags;    ///< Separated by spaces.
  bool has_own_kernel;
  int link_fd;  ///< runc copies the standard streams through pipes, and an old runsc passes on no other descriptor.
};

inline constexpr OciRuntime kRunc{"container", "runc", "--rootless=true", false, 3};
inline constexpr OciRuntime kRunsc{"gvisor", "runsc",
                                   "--rootless --network=none --host-uds=none --host-fifo=none --overlay2=none "
                                   "--ignore-cgroups",
                                   true, 0};

/// The program's real path, from PATH or the system's folders. One that is in, or is reached through, any of
/// `untrusted` is passed over.
std::optional<std::string> find_runtime_program(std::string_view program, const std::string& search_path,
                                                const std::vector<std::string>& untrusted);

std::string how_to_install(const OciRuntime& runtime);

}  // namespace policyc
