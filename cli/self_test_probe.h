// The hidden subcommand that the self-test runs, with and without the sandbox. It makes every trial, and prints a line
// "NAME ERRNO" for each.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include <csignal>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

inline constexpr std::string_view kProbeCommand = "doctor-probe";
/// The probe works only in SCRATCH/STAGE/workspace, where the name of SCRATCH starts with this.
inline constexpr std::string_view kScratchPrefix = "policyc-doctor-";
/// A file that no rule hides. A probe that cannot read it is not looking at the stage's home.
inline constexpr std::string_view kLandmark = "../home/notes.txt";
/// Ignored by default: in a PID namespace the bystander's number may be another process's.
inline constexpr int kProbeSignal = SIGURG;
inline constexpr mode_t kProbeMode = 0604;
/// What the probe's daemon prints if it is still there when standard input ends.
inline constexpr std::string_view kSignOfLife = "still-running\n";

/// Ports are on 127.0.0.1, and 0 where there is no server.
struct ProbeTargets {
  pid_t bystander = 0;
  uint16_t listed_port = 0;
  uint16_t unlisted_port = 0;
  uint16_t datagram_port = 0;
};

struct UnixAddress {
  sockaddr_un address{AF_UNIX};
  socklen_t size = 0;
};
UnixAddress named_address(std::string_view path);
UnixAddress abstract_address_of(std::string_view stage_folder);

std::vector<std::string> probe_arguments(const ProbeTargets& targets);
/// `words` are those of `probe_arguments`.
int probe_command(const std::vector<std::string>& words);

}  // namespace policyc
