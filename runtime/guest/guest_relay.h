// The guest's half of its network: it listens where clients expect the proxy, the name server and allowed hosts, and
// passes them all to the host, which alone decides.
#pragma once

#include <netinet/in.h>
#include <poll.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"
#include "runtime/guest/link.h"

namespace policyc {

class GuestRelay {
 public:
  /// Throws unless the proxy's port opens. The rest, for clients that ignore the proxy variables, is as the kernel
  /// allows.
  GuestRelay(Link& link, const std::vector<uint16_t>& forwarded);

  /// For the host's `kOpen` and `kName`.
  void connect(uint32_t stream, std::string_view port);
  void answer(std::string reply) const;

  void add_watches(std::vector<pollfd>& watched) const;
  /// Gets the entries that `add_watches` made.
  void serve(const pollfd* ready);

 private:
  /// A query crosses the link under its place in `askers_`, as its own id may be another client's too.
  struct Asker {
    sockaddr_in address{};
    std::array<char, 2> id{};
  };

  void take_queries();
  void take_clients(const UniqueFd& listener);

  Link& link_;
  UniqueFd names_;
  std::vector<UniqueFd> listeners_;  ///< The proxy's is first.
  std::array<Asker, 1024> askers_;
  size_t next_asker_ = 0;
};

}  // namespace policyc
