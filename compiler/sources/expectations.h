// The vocabulary of a policy's `[[test]]` entries.
#pragma once

#include <array>
#include <string_view>

namespace policyc {

inline constexpr std::string_view kTestKey = "test";
/// An entry has exactly one of these, as its first field.
inline constexpr std::array<std::string_view, 5> kTestQuestions = {"read", "write", "host", "request", "command"};

}  // namespace policyc
