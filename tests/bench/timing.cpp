#include "tests/bench/timing.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <utility>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc::test {
namespace {

constexpr size_t kFewestRuns = 3;

double take_turn(const Contender& contender) {
  const double taken = milliseconds_to_run(contender);
  if (contender.afterwards) contender.afterwards();
  return taken;
}

/// Returns the quickest of a few runs, or of one if it is slow.
double warm_up(const Contender& contender) {
  double quickest = take_turn(contender);
  for (int run = 1; run < 5 && run * quickest < 500; ++run) quickest = std::min(quickest, take_turn(contender));
  return quickest;
}

}  // namespace

double milliseconds_to_run(const Contender& contender, const std::string& output_file) {
  std::vector<std::string> argv = contender.argv;
  std::vector<char*> pointers;
  pointers.reserve(argv.size() + 1);
  for (std::string& word : argv) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  const UniqueFd input(open(contender.input_file.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string& output_path = output_file.empty() ? contender.output_file : output_file;
  const UniqueFd output(open(output_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!input || !output) fail_to("open a contender's input and output");
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addchdir_np(&streams, contender.folder.c_str());

  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &streams, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) fail_to(cat("start ", argv[0]), error);
  int status = 0;
  must(waitpid(child, &status, 0), "wait for a command");
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  if (status != 0) throw Error(cat("this failed: ", join(argv, " ")));
  return taken.count();
}

std::vector<Timing> time_in_turns(const std::vector<Contender>& contenders, size_t rounds, double seconds_each) {
  std::vector<size_t> runs;
  runs.reserve(contenders.size());
  for (const Contender& contender : contenders) {
    const double affordable =
        std::min(contender.time_share * seconds_each * 1000 / warm_up(contender), static_cast<double>(rounds));
    runs.push_back(std::max(static_cast<size_t>(affordable), std::min(rounds, kFewestRuns)));
  }
  rounds = std::ranges::max(runs);

  // The kernel tears namespaces down in the background, at the cost of whoever is next. So the order is shuffled.
  std::vector<size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(std::random_device{}());
  std::vector<std::vector<double>> times(contenders.size());
  for (size_t round = 1; round <= rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const size_t index : order) {
      const bool is_due = times[index].size() < (round * runs[index] + rounds / 2) / rounds;
      if (is_due) times[index].push_back(take_turn(contenders[index]));
    }
  }
  std::vector<Timing> timings;
  for (std::vector<double>& series : times) {
    std::ranges::sort(series);
    const size_t count = series.size();
    timings.push_back({(series[(count - 1) / 2] + series[count / 2]) / 2, series[count * 9 / 10], count});
  }
  return timings;
}

double Comparison::median_of(std::string_view name) const {
  const auto found = std::ranges::find(contenders, name, &Contender::name);
  return found == contenders.end() ? NAN : timings[found - contenders.begin()].median_ms;
}

Comparison print_comparison(const std::string& title, const std::vector<Contender>& contenders, size_t baseline,
                            size_t rounds, double seconds_each) {
  const std::vector<Timing> timings = time_in_turns(contenders, rounds, seconds_each);
  std::printf("\n%-54s %10s %10s %8s %6s\n", title.c_str(), "median ms", "p90 ms", "ratio", "runs");
  for (size_t i = 0; i < contenders.size(); ++i) {
    std::printf("  %-52s %10.2f %10.2f %8.2f %6zu\n", contenders[i].name.c_str(), timings[i].median_ms,
                timings[i].p90_ms, timings[i].median_ms / timings[baseline].median_ms, timings[i].runs);
  }
  return {contenders, timings};
}

Launch launch_here(Words argv, std::string folder) {
  Launch launch{.argv = std::move(argv), .folder = std::move(folder)};
  for (const char* name : {"PATH", "HOME", "TMPDIR"}) {
    if (const char* value = getenv(name)) launch.environment[name] = value;
  }
  return launch;
}

ScratchProject::ScratchProject() {
  for (const char* name : {"README.md", "src/main.c", "tests/main_test.c", "docs/manual.md"}) {
    write(cat("home/project/", name), "\n");
  }
  write("home/.ssh/id_ed25519", "not a real key\n");  // So that there is something to hide.
  make_folders(path("tmp"));
  clearenv();
  setenv("PATH", kTestPath, 1);
  setenv("HOME", path("home").c_str(), 1);
  setenv("TMPDIR", path("tmp").c_str(), 1);
  must(chdir(path("home/project").c_str()), "enter the scratch project");
  milliseconds_to_run({.argv = {"git", "init", "-q"}});
  milliseconds_to_run({.argv = {"git", "add", "-A"}});
}

/// The next project is made beside this one.
ScratchProject::~ScratchProject() { setenv("TMPDIR", clean_path(path("..")).c_str(), 1); }

}  // namespace policyc::test
