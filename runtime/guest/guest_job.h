// What the host tells a guest to run, and its form on the link.
#pragma once

#include <linux/filter.h>
#include <sys/types.h>
#include <termios.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "compiler/policy/rule.h"

namespace policyc {

/// What stands behind each of the command's standard streams.
struct StreamLayout {
  enum class Kind : uint8_t { kPipe, kTerminal, kSameAsOutput };

  std::array<Kind, 3> kinds{};
  termios modes{};
  uint32_t window = 0;  ///< As in `FrameKind::kWindow`.
};

struct GuestJob {
  std::vector<std::string> argv;
  Environment environment;
  std::string working_folder;
  mode_t umask = 0;
  std::optional<uid_t> user;
  std::optional<gid_t> group;
  std::vector<sock_filter> filter;
  std::optional<Rule> memory;
  std::optional<Rule> processes;
  StreamLayout streams;
  std::vector<uint16_t> forwarded_ports;
  std::string trust_folder;
  Environment trust_files;  ///< Names and contents.
  std::string extra;
};

/// The guest's network is its own, so any port will do that a command's servers are unlikely to want.
inline constexpr uint16_t kGuestProxyPort = 61128;

std::string encode_job(const GuestJob& job);
/// Throws.
GuestJob decode_job(std::string_view bytes);

}  // namespace policyc
