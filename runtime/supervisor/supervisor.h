// Answers the system calls that the seccomp filter passes on. The kernel denies; the supervisor only grants what the
// policy allows and Landlock cannot express, or explains a refusal.
#pragma once

#include "runtime/supervisor/guard.h"
#include "runtime/supervisor/socket_calls.h"

namespace policyc {

class Supervisor {
 public:
  Supervisor(Guard& guard, const SandboxNetwork& network, ServerRequests launcher)
      : guard_(guard), sockets_(guard, network, std::move(launcher)) {}

  /// Safe to call from several threads.
  Reply handle(const Call& call);

 private:
  Guard& guard_;
  SocketCalls sockets_;
};

}  // namespace policyc
