// The host's half of a guest's network. Clients reach the proxy through socket pairs, so the only ports on the host
// are those of `network.listen`, and no door leads from one workload to another.
#pragma once

#include <poll.h>

#include <string_view>
#include <vector>

#include "base/unique_fd.h"
#include "runtime/engines/job_proxy.h"
#include "runtime/guest/link.h"

namespace policyc {

class HostRelay {
 public:
  HostRelay(JobProxy& proxy, Link& link) : proxy_(proxy), link_(link) {}

  /// Takes the ports of `network.listen` on the host's loopback, and says which it could not.
  void publish(const Policy& policy);

  /// For the guest's `kOpen` and `kName`.
  void connect(uint32_t stream, std::string_view destination);
  void ask(std::string_view query);

  void add_watches(std::vector<pollfd>& watched) const;
  /// Gets the entries that `add_watches` made.
  void serve(const pollfd* ready);

 private:
  Proxy& proxy();

  JobProxy& proxy_;
  Link& link_;
  UniqueFd names_;
  std::vector<UniqueFd> published_;
};

}  // namespace policyc
