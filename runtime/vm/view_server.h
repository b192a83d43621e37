// Serves a `SystemView` to a guest's kernel, as the FUSE protocol on a byte stream. It has no operation that writes,
// and trusts nothing that arrives.
#pragma once

#include <cstddef>
#include <ctime>

#include "runtime/vm/system_view.h"

namespace policyc {

/// The host's answer to the first byte on the stream: what a machine that has just booted lacks.
struct ViewGreeting {
  timespec now;
  char seed[64];
};

inline constexpr size_t kLargestViewRequest = 8192;
inline constexpr size_t kLargestViewRead = size_t{128} << 10;

/// False at the end of the stream.
bool read_exactly(int fd, void* buffer, size_t size);

/// Returns at the end of the stream, or at the first malformed request.
void serve_view(const SystemView& view, int stream);

}  // namespace policyc
