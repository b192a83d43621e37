// One thing that the sandbox refused.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace policyc {

enum class DenialKind : uint8_t { kWrite, kRead, kNetwork, kSocket, kSyscall, kLimit };

std::string_view to_string(DenialKind kind);

struct Denial {
  DenialKind kind = DenialKind::kWrite;
  std::string target;  ///< A path, host:port or system call, as the command gave it. Not safe to print.
  std::string rule;    ///< These three are as in `Verdict`.
  std::string source;
  std::string remedy;
};

/// The lines for standard error, without the leading "policyc: " or a final newline.
std::string describe(const Denial& denial);

/// Takes denials as they happen, from any thread.
using DenialSink = std::function<void(const Denial&)>;

}  // namespace policyc
