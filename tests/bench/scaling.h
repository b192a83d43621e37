// Measures how time and memory grow with the size of each input, and how long a refusal takes far past each limit.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/world.h"

namespace policyc::test {

void bench_scaling(size_t rounds);
void bench_refusals(size_t rounds);

/// One start of policyc.
struct ScalingTrial {
  std::vector<std::string> arguments;
  std::string expected;  ///< In its output, since a run that fails early would look fast.
  std::string input = {};
  std::string workspace = "ws";  ///< Where it starts, in the world.
};

struct ScalingCost {
  double milliseconds;  ///< Of the whole process, in its fastest round.
  double peak_mib;      ///< Of the largest process.
};

/// The trials take turns. Throws if one does not print what is expected.
std::vector<ScalingCost> measure_trials(const World& world, const std::vector<ScalingTrial>& trials, size_t rounds);

/// `text`, `count` times, with each "#" replaced by the number of the turn.
std::string numbered(std::string_view text, size_t count);

/// Codex's question about a shell command.
ScalingTrial hook_trial(const World& world, std::string_view command, std::string expected,
                        const std::string& workspace = "ws");

}  // namespace policyc::test
