// The `namespaces` engine's stand-in for hearing of `connect` and `listen`. The proxy listens inside the sandbox on
// the ports that clients may want, and process 1 looks now and then for servers that the command has started.
#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>

#include "compiler/policy/policy.h"
#include "runtime/engines/channel.h"
#include "runtime/proxy/door.h"

namespace policyc {

using Ports = std::set<uint16_t>;

/// The ports on which the proxy is to listen inside: those that `network.allow` names or most likely means, and those
/// of the workspace's running servers. Call it outside the sandbox.
Ports ports_to_forward(const Policy& policy, const Doors& doors);

/// Never waits for the launcher, and starts no thread.
class PortWatch {
 public:
  /// Needs the sandbox's network capabilities, so it comes before they are dropped.
  PortWatch(const Policy& policy, const Ports& forwarded, uint16_t proxy_port, const Channel& launcher);

  /// Opens the door for new servers and publishes the listed ones. Returns the milliseconds until it is due again.
  int tick();
  /// Becomes readable when there is a visitor; -1 until the door is open.
  int door() const { return is_door_open_ ? door_.get() : -1; }
  void answer_visitor() const;

 private:
  using Clock = std::chrono::steady_clock;

  void look_for_servers();

  const Channel& launcher_;
  Ports proxy_ports_;
  Ports published_;
  UniqueFd door_;
  bool is_door_open_ = false;
  std::string last_census_;
  Clock::time_point next_census_;
  Clock::time_point next_look_;
};

}  // namespace policyc
