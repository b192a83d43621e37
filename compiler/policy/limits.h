// The values of `[limits]`. Each parser gives nothing for text that is malformed or out of range.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace policyc {

/// "90s", "1.5h" or "1h30m", in milliseconds. At most a year.
std::optional<uint64_t> parse_timeout(std::string_view text);
/// "512MiB" or "1.5GB", in bytes. At least 16 MiB: with less, the kernel could kill the command while it is starting
/// and still shares its memory with the supervisor.
std::optional<uint64_t> parse_memory(std::string_view text);
/// From 1 to the kernel's most.
std::optional<uint64_t> parse_process_count(std::string_view text);

}  // namespace policyc
