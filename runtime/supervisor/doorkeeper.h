// The inside of a run's door (see runtime/proxy/door.h). It opens when the command first listens on a TCP port, and
// hands out connections to the command's servers.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

#include "base/unique_fd.h"

namespace policyc {

/// What only the launcher can do. Each returns once it is done, so a server is reachable as soon as it says so.
struct ServerRequests {
  std::function<void(UniqueFd)> open_door;  ///< Takes an unbound socket.
  std::function<void(uint16_t)> publish;
};

class Doorkeeper {
 public:
  /// Says which loopback ports visitors may reach. The proxy's is not one: it would lend them this run's policy.
  using PortCheck = std::function<bool(uint16_t)>;

  Doorkeeper(PortCheck is_open, ServerRequests launcher)
      : is_open_(std::move(is_open)), launcher_(std::move(launcher)) {}

  /// Safe from any thread.
  void note_server(uint16_t port, bool is_published);

 private:
  void open();

  PortCheck is_open_;
  ServerRequests launcher_;
  std::once_flag opened_;
};

/// Reads a visitor's request, waiting a second at most, and answers it.
void serve_door_visitor(const UniqueFd& visitor, const Doorkeeper::PortCheck& is_open);

}  // namespace policyc
