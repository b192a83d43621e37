// Each run has a network of its own. One that has a server opens a door: a Unix socket at which the workspace's proxies
// get connections to its loopback. Doors lie in a folder that no command can change, and no command can connect to one.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/policy/host.h"

namespace policyc {

/// The one message that a visitor sends. The answer is one byte, 1 for yes, with a descriptor for `kConnect`.
/// To `kListPorts` it is the ports, two bytes each.
struct DoorRequest {
  /// A change of format takes new numbers, as runs of two versions may meet.
  enum class Kind : uint16_t { kConnect = 1, kIsListening = 2, kListPorts = 3 };

  Kind kind = Kind::kConnect;
  uint16_t port = 0;
  Address address;
};

struct DoorAnswer {
  bool yes = false;
  UniqueFd connection;
};

void send_door_answer(int visitor, const DoorAnswer& answer);
void send_door_ports(int visitor, const std::vector<uint16_t>& ports);
/// Never waits. What is not an answer counts as no.
DoorAnswer receive_door_answer(int door);

/// A workspace's doors, as one of its runs sees them.
struct Doors {
  std::string folder;  ///< Empty for none.
  std::string own;     ///< The name of this run's door, if it opens one.

  /// This run's comes first.
  std::vector<std::string> names() const;
  /// Sends `request`, and returns the socket on which the answer will come. Never waits. Removes a dead run's door.
  UniqueFd knock(const std::string& name, const DoorRequest& request) const;
  /// The ports of the servers behind the doors. Waits a moment for each, as its run may have been stopped.
  std::set<uint16_t> served_ports() const;
};

/// This run's door, which is in the folder for as long as this lives.
class OwnDoor {
 public:
  /// Makes the unbound `socket` listen there. Throws.
  OwnDoor(const Doors& doors, const UniqueFd& socket);
  ~OwnDoor();
  OwnDoor(const OwnDoor&) = delete;
  OwnDoor& operator=(const OwnDoor&) = delete;

 private:
  UniqueFd folder_;
  std::string name_;
};

}  // namespace policyc
