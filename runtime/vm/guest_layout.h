// What the host tells a VM's init about the file system to lay out.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace policyc {

struct GuestLayout {
  uid_t user = 0;
  gid_t group = 0;
  std::string home;
  std::vector<std::string> shared;  ///< Like /tmp, but the guest's own.
  std::vector<std::string> own;     ///< Empty folders of the user's, which go with the VM.
  std::vector<std::string> shown;   ///< Paths of the host's view that must not be covered by those.

  /// Both ends are the same executable, so the format needs no version.
  std::string pack() const;
  static GuestLayout unpack(const std::string& packed);
};

}  // namespace policyc
