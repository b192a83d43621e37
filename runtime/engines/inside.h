// Process 1 of the sandbox. It builds the walls, starts the command within them, and stays on as the supervisor.
// When it dies, for whatever reason, the kernel ends every process in the sandbox.
#pragma once

#include <vector>

#include "runtime/engines/channel.h"
#include "runtime/engines/job.h"
#include "runtime/engines/port_watch.h"
#include "runtime/sandbox/descriptors.h"
#include "runtime/sandbox/namespaces.h"
#include "runtime/sandbox/spawn.h"

namespace policyc {

class Interception;

/// What the launcher found out before it forked.
struct Inheritance {
  Namespaces* namespaces;        ///< Null for the `supervisor` engine.
  SandboxNetwork& host_network;  ///< Only for that engine.
  std::vector<InheritedFile> files;
  InheritedSignals signals;
  const Limits& limits;
  Ports forwarded;                       ///< Only for the `namespaces` engine.
  Interception* interception = nullptr;  ///< Only with request rules or credentials.
};

[[noreturn]] void run_inside(const Job& job, const Inheritance& inherited, const Channel& launcher);

}  // namespace policyc
