// The signals by which a person, a terminal or a harness asks a run to end.
#pragma once

#include <algorithm>
#include <array>
#include <csignal>

namespace policyc {

inline constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

inline bool is_ending_signal(int number) { return std::ranges::count(kEndingSignals, number) > 0; }

}  // namespace policyc
