// Keeps a proxy that listens on the host's loopback to this run's commands. The kernel steers every new
// connection to a dead end, except from a socket that the supervisor holds and is connecting at that moment.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <set>

namespace policyc {

class Admission {
 public:
  explicit Admission(int dead_end) : dead_end_(dead_end) {}

  bool is_needed() const { return dead_end_ >= 0; }

  /// Admits `socket` while `connect` runs. That returns 0 once the connection is made, or an errno, as this does.
  int admit(int socket, bool over_v6, const std::function<int()>& connect);

 private:
  int dead_end_;
  std::mutex lock_;
  std::multiset<uint32_t> sources_;
};

}  // namespace policyc
