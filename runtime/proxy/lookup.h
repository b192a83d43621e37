// One DNS lookup through c-ares, with no aliases or NSS modules.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "compiler/policy/host.h"

struct ares_addrinfo;
struct ares_channeldata;

namespace policyc {

/// Until it is `done`, wait for `fd` to be readable or for `patience` to pass, then call `advance`.
class Lookup {
 public:
  /// Search domains are only for a name that the user gave, never for one that the policy has judged.
  enum class Search : uint8_t { kExact, kWithDomains };

  /// Throws if the resolver cannot be set up.
  explicit Lookup(const Host& name, Search search = Search::kExact);
  ~Lookup();
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;

  int fd() const { return sockets_.get(); }
  std::chrono::microseconds patience() const;
  void advance();

  bool done() const { return done_; }
  const std::vector<Address>& addresses() const { return addresses_; }
  /// Why there are no addresses.
  const std::string& problem() const { return problem_; }

 private:
  static void on_socket(void* lookup, int socket, int readable, int writable);
  static void on_result(void* lookup, int status, int timeouts, ares_addrinfo* result);

  UniqueFd sockets_;  ///< An epoll set.
  ares_channeldata* channel_ = nullptr;
  bool done_ = false;
  std::vector<Address> addresses_;
  std::string problem_ = "no answer in time";
};

}  // namespace policyc
