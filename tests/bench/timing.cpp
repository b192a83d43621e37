#include "tests/bench/timing.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "tests/support/process.h"

namespace policyc::test {

double milliseconds_to_run(const Contender& contender, const std::string& output_file) {
  std::vector<std::string> argv = contender.argv;
  std::vector<char*> pointers;
  pointers.reserve(argv.size() + 1);
  for (std::string& word : argv) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  const UniqueFd input(open(contender.input_file.c_str(), O_RDONLY | O_CLOEXEC));
  const UniqueFd output(open(output_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!input || !output) fail_to("open a contender's input and output");
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output.get(), STDOUT_FILENO);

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

std::vector<Timing> time_in_turns(const std::vector<Contender>& contenders, size_t rounds) {
  const size_t warm_up_rounds = std::min<size_t>(5, rounds / 3);
  std::vector<std::vector<double>> times(contenders.size());
  for (size_t round = 0; round < warm_up_rounds + rounds; ++round) {
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      // The kernel tears namespaces down in the background, at the cost of whoever is next. So the order alternates.
      const size_t index = round % 2 == 0 || turn == 0 ? turn : contenders.size() - turn;
      const double taken = milliseconds_to_run(contenders[index]);
      if (round >= warm_up_rounds) times[index].push_back(taken);
    }
  }
  std::vector<Timing> timings;
  for (std::vector<double>& series : times) {
    std::ranges::sort(series);
    timings.push_back({series[rounds / 2], series[rounds * 9 / 10]});
  }
  return timings;
}

void print_comparison(const std::string& title, const std::vector<Contender>& contenders, size_t baseline,
                      size_t rounds) {
  const std::vector<Timing> timings = time_in_turns(contenders, rounds);
  std::printf("\n%-46s %10s %10s %8s\n", title.c_str(), "median ms", "p90 ms", "ratio");
  for (size_t i = 0; i < contenders.size(); ++i) {
    std::printf("  %-44s %10.2f %10.2f %8.2f\n", contenders[i].name.c_str(), timings[i].median_ms, timings[i].p90_ms,
                timings[i].median_ms / timings[baseline].median_ms);
  }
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
