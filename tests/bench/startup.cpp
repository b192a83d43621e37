// Times short commands with no sandbox, under policyc and under its peers. The runners take turns, so that a change in
// the machine's load falls on all of them alike.
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

using Argv = std::vector<std::string>;

struct Contender {
  std::string name;
  Argv argv;
};

/// What is put before each workload. Ratios are to the last row.
std::vector<Contender> runners() {
  return {
      {"no sandbox", {}},
      {"policyc run", {build_path("policyc"), "run", "--"}},
      {"bwrap --unshare-all", {"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}},
  };
}

std::vector<Contender> workloads() { return {{"true", {"true"}}}; }

double milliseconds_to_run(Argv argv) {
  std::vector<char*> pointers;
  for (std::string& word : argv) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, pointers[0], nullptr, nullptr, pointers.data(), environ)) {
    fail_to(cat("start ", argv[0]), error);
  }
  int status = 0;
  must(waitpid(child, &status, 0), "wait for a command");
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  if (status != 0) throw Error(cat("this failed: ", join(argv, " ")));
  return taken.count();
}

void enter_scratch_project(const Scratch& scratch) {
  for (const char* name : {"README.md", "src/main.c", "tests/main_test.c", "docs/manual.md"}) {
    scratch.write(cat("home/project/", name), "\n");
  }
  scratch.write("home/.ssh/id_ed25519", "not a real key\n");  // So that there is something to hide.
  make_folders(scratch.path("tmp"));
  clearenv();
  setenv("PATH", kTestPath, 1);
  setenv("HOME", scratch.path("home").c_str(), 1);
  setenv("TMPDIR", scratch.path("tmp").c_str(), 1);
  must(chdir(scratch.path("home/project").c_str()), "enter the scratch project");
  milliseconds_to_run({"git", "init", "-q"});
  milliseconds_to_run({"git", "add", "-A"});
}

void compare_on(const Contender& workload, size_t rounds) {
  constexpr size_t kWarmUpRounds = 5;
  const std::vector<Contender> all = runners();
  std::vector<std::vector<double>> times(all.size());
  for (size_t round = 0; round < kWarmUpRounds + rounds; ++round) {
    for (size_t turn = 0; turn < all.size(); ++turn) {
      // The kernel tears namespaces down in the background, at the cost of whoever is next. So the order alternates.
      const size_t runner = round % 2 == 0 || turn == 0 ? turn : all.size() - turn;
      Argv argv = all[runner].argv;
      argv.insert(argv.end(), workload.argv.begin(), workload.argv.end());
      const double taken = milliseconds_to_run(argv);
      if (round >= kWarmUpRounds) times[runner].push_back(taken);
    }
  }
  for (std::vector<double>& series : times) std::ranges::sort(series);
  std::printf("\n%-24s %10s %10s %8s\n", workload.name.c_str(), "median ms", "p90 ms", "ratio");
  for (size_t runner = 0; runner < all.size(); ++runner) {
    const double median = times[runner][rounds / 2];
    std::printf("  %-22s %10.2f %10.2f %8.2f\n", all[runner].name.c_str(), median, times[runner][rounds * 9 / 10],
                median / times.back()[rounds / 2]);
  }
}

void run_benchmarks(std::string_view rounds_text) {
  size_t rounds = 0;
  const auto parsed = std::from_chars(rounds_text.begin(), rounds_text.end(), rounds);
  if (parsed.ptr != rounds_text.end() || rounds == 0) throw Error("usage: scripts/bench [ROUNDS]");
  const Scratch scratch;
  enter_scratch_project(scratch);
  utsname system{};
  uname(&system);
  std::printf("Linux %s, %s, %ld cores, uid %u, %zu rounds\n", system.release, system.machine,
              sysconf(_SC_NPROCESSORS_ONLN), getuid(), rounds);
  for (const Contender& workload : workloads()) compare_on(workload, rounds);
}

}  // namespace
}  // namespace policyc::test

int main(int argc, char** argv) {
  try {
    policyc::test::run_benchmarks(argc > 1 ? argv[1] : "300");
    return 0;
  } catch (const std::exception& error) {
    policyc::tell(error.what());
    return 1;
  }
}
