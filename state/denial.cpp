#include "state/denial.h"

#include <array>

namespace policyc {

std::string_view to_string(DenialKind kind) {
  constexpr std::array<std::string_view, 5> kNames = {"write", "read", "network", "socket", "syscall"};
  return kNames.at(static_cast<size_t>(kind));
}

}  // namespace policyc
