// The proxy's way to the servers of this workspace's commands, and the ports at which the host reaches them.
#pragma once

#include "runtime/proxy/session.h"
// Asio needs what session.h includes first.
#include <functional>
#include <map>
#include <vector>

namespace policyc::proxy {

/// The loopback addresses that `host` stands for without being looked up. None for any other host.
std::vector<Address> loopback_addresses(const Host& host);

/// Connects `server` to a running command's server at `target`. False if there is none.
Task<bool> reach_workspace_server(const Doors& doors, const Endpoint& target, Socket& server);

/// Holds ports of the host's loopback for as long as this run's command listens on them.
class Publisher {
 public:
  /// Takes the command's end of a connection and the host's.
  using Join = std::function<void(Socket inside, Socket outside)>;

  Publisher(asio::any_io_executor executor, const Doors& doors, Join join)
      : executor_(std::move(executor)), doors_(doors), join_(std::move(join)) {}

  /// The command has begun to listen on `port`. If the host's is taken, says so and keeps trying.
  void publish(uint16_t port);

 private:
  struct Port {
    uint64_t listens = 0;
    std::vector<std::shared_ptr<asio::ip::tcp::acceptor>> acceptors;
  };

  /// 0, or why `port` could not be bound.
  int occupy(uint16_t port);
  Task<> hold(uint16_t port);
  Task<> admit_visitors(std::shared_ptr<asio::ip::tcp::acceptor> acceptor, uint16_t port);

  asio::any_io_executor executor_;
  const Doors& doors_;
  Join join_;
  std::map<uint16_t, Port> ports_;
};

}  // namespace policyc::proxy
