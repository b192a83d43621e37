// Named Unix sockets. A read-only mount does not stop a connection, and one to Docker or D-Bus is a way out, so the
// command reaches only the sockets that the supervisor has bound for a command of this workspace, and those listed.
#pragma once

#include <optional>
#include <string>

#include "runtime/supervisor/guard.h"

namespace policyc {

/// The path in a socket address. Nothing for an abstract or unnamed one, or another family.
std::optional<std::string> unix_socket_path(const std::string& address);

class UnixSockets {
 public:
  explicit UnixSockets(Guard& guard) : guard_(guard) {}

  Reply connect(const Call& call, int socket, const std::string& path);
  Reply bind(const Call& call, int socket, const std::string& path);

 private:
  Guard& guard_;
};

}  // namespace policyc
