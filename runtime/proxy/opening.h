// Finds the hosts that a client names at the start of a tunnel: in a TLS ClientHello, or in an HTTP request.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

inline constexpr size_t kMaxOpeningSize = size_t{64} << 10;

struct Opening {
  enum class State : uint8_t {
    kUndecided,   ///< Names nothing so far. It may be passed on, as its sender may be waiting for an answer.
    kIncomplete,  ///< TLS or HTTP, and more must come before any of it is passed on.
    kMalformed,   ///< TLS or HTTP that a server might read differently, or that is too long.
    kComplete,    ///< `hosts` is final. It is empty for every other protocol.
  };

  State state = State::kComplete;
  bool is_tls = false;
  bool is_http = false;            ///< It starts with a whole request line.
  std::vector<std::string> hosts;  ///< As written, perhaps with a port.
};

/// `bytes` is all that the client has sent.
Opening read_opening(std::string_view bytes);

}  // namespace policyc
