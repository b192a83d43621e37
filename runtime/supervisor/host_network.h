// The network of a command that has no namespace for it. The supervisor makes every IP socket, and ties it to loopback
// for good. Of the servers there, the command reaches directly only those that it started itself.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <set>

#include "runtime/supervisor/guard.h"

namespace policyc {

class HostNetwork {
 public:
  explicit HostNetwork(uint16_t dns_port) : dns_port_(dns_port) {}

  /// Answers `socket`.
  Reply make_socket(const Call& call);
  /// The caller's socket. Where the kernel will not lend it, as in a container, that is the copy kept of one made here.
  Result<UniqueFd> find_socket(const Call& call, int fd);
  /// Drops that copy, which would keep the socket open after the command has closed it.
  void let_go(int socket);
  /// Drops the copies of sockets that no command has any more, so that their ports are free again.
  void let_go_of_closed();

  void note_server(int socket, uint16_t port);
  bool is_own_server(uint16_t port) const;

  /// Connects `socket` to the DNS stub, which speaks only UDP. Returns 0 or an errno.
  int connect_to_name_server(const Call& call, int socket) const;

 private:
  struct KeptSocket {
    ino_t inode;
    UniqueFd socket;
  };

  uint16_t dns_port_;
  mutable std::mutex lock_;
  std::deque<KeptSocket> kept_;
  std::set<std::pair<uint16_t, ino_t>> servers_;
};

}  // namespace policyc
