// Starts the command, fully confined from its first instruction.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/unique_fd.h"
#include "runtime/sandbox/capabilities.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/limits.h"
#include "runtime/sandbox/seccomp.h"

namespace policyc {

/// How signals were set up when policyc started, and so how the command expects them.
struct InheritedSignals {
  sigset_t blocked;
  bool ignores_children;
};

struct Confinement {
  Capabilities capabilities;
  const LandlockDomain& domain;
  const std::vector<sock_filter>& filter;
  const Limits& limits;
  bool has_listener = true;
  pid_t process_group = 0;  ///< The one to join, if not the caller's.
};

struct Spawned {
  pid_t pid = -1;
  UniqueFd listener;   ///< None unless the confinement asks for one.
  int exec_error = 0;  ///< The errno, if the program could not be started.
};

/// Searches the PATH of `environment` as a shell does. Throws if the confinement fails, and then nothing has run.
Spawned spawn_confined(const std::vector<std::string>& argv, const Environment& environment,
                       const InheritedSignals& signals, const Confinement& confinement);

}  // namespace policyc
