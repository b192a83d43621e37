#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "tests/bench/options.h"
#include "tests/bench/scaling.h"

namespace policyc::test {
namespace {

constexpr size_t kMostScalingRounds = 5;

double trial_milliseconds(const World& world, const ScalingTrial& trial, std::vector<std::string> argv) {
  argv.insert(argv.end(), trial.arguments.begin(), trial.arguments.end());
  Launch launch = world.launch(std::move(argv));
  launch.input = trial.input;
  launch.folder = world.path(trial.workspace);
  const auto start = std::chrono::steady_clock::now();
  const Outcome outcome = Process(launch).finish();
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  if (const std::string output = outcome.out + outcome.err; output.find(trial.expected) == std::string::npos) {
    throw Error(cat("policyc ", trial.arguments[0], " did not say ", in_quotes(trial.expected), ": ",
                    printable(output.substr(0, 400))));
  }
  return taken.count();
}

/// A child's peak includes what its parent held when it forked, so a small parent takes it.
double trial_peak_mib(const World& world, const ScalingTrial& trial) {
  trial_milliseconds(world, trial, {"/usr/bin/time", "-q", "-f", "%M", "-o", world.path("outside/peak"), "policyc"});
  return std::stod(world.read("outside/peak")) / 1024;
}

}  // namespace

std::vector<ScalingCost> measure_trials(const World& world, const std::vector<ScalingTrial>& trials, size_t rounds) {
  rounds = std::min(rounds, kMostScalingRounds);
  std::filesystem::copy_file(measured_policyc(), world.path("bin/policyc"),
                             std::filesystem::copy_options::overwrite_existing);
  std::vector<ScalingCost> costs;
  costs.reserve(trials.size());
  for (const ScalingTrial& trial : trials) costs.push_back({HUGE_VAL, trial_peak_mib(world, trial)});  // Warms up too.
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < trials.size(); ++i) {
      costs[i].milliseconds = std::min(costs[i].milliseconds, trial_milliseconds(world, trials[i], {"policyc"}));
    }
  }
  return costs;
}

std::string numbered(std::string_view text, size_t count) {
  std::string all;
  for (size_t turn = 0; turn < count; ++turn) {
    std::string_view rest = text;
    for (size_t at = 0; (at = rest.find('#')) != std::string_view::npos; rest.remove_prefix(at + 1)) {
      all.append(rest.substr(0, at)).append(std::to_string(turn));
    }
    all += rest;
  }
  return all;
}

ScalingTrial hook_trial(const World& world, std::string_view command, std::string expected,
                        const std::string& workspace) {
  return {{"hook", "codex"},
          std::move(expected),
          cat(R"({"session_id":"bench","permission_mode":"default","hook_event_name":"PreToolUse","tool_name":"Bash",)",
              R"("tool_use_id":"call_1","cwd":)", in_quotes(world.path(workspace)), R"(,"tool_input":{"command":)",
              in_quotes(command), "}}"),
          workspace};
}

}  // namespace policyc::test
