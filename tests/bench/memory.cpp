// The memory of each sandbox's own processes.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "tests/bench/arena.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/targets.h"

namespace policyc::test {
namespace {

constexpr size_t kMemoryRounds = 3;

struct Footprint {
  double proportional_mib = 0;  ///< A page that several processes share is divided among them.
  double resident_mib = 0;
  size_t processes = 0;
};

std::string process_file(pid_t process, const std::string& name) {
  const Result<std::string> text = read_file(cat("/proc/", process, '/', name), size_t{1} << 16);
  return text ? *text : "";
}

std::vector<pid_t> descendants() {
  std::vector<pid_t> found = {getpid()};
  for (size_t i = 0; i < found.size(); ++i) {
    std::error_code gone;
    for (const auto& task : std::filesystem::directory_iterator(cat("/proc/", found[i], "/task"), gone)) {
      const std::string children = process_file(found[i], cat("task/", task.path().filename().string(), "/children"));
      for (const std::string_view child : split(children, ' ')) found.push_back(std::stoi(std::string(child)));
    }
  }
  found.erase(found.begin());
  return found;
}

double mib_after(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string::npos) throw Error("cannot read the memory of a sandbox's process");
  return std::stod(text.substr(at + label.size())) / 1024;
}

/// Everything that the sandbox started, but for the sleeping command.
Footprint footprint_of(const Contender& contender) {
  Process run(launch_here(contender.argv, contender.folder));
  if (!run.wait_for_output("asleep")) throw Error(cat(contender.name, " did not fetch the page"));
  usleep(300'000);
  Footprint sum;
  pid_t sleeper = 0;
  for (const pid_t process : descendants()) {
    if (process_file(process, "comm") == "sleep\n") {
      sleeper = process;
    } else if (!process_file(process, "cmdline").empty()) {  // A zombie has none.
      const std::string memory = process_file(process, "smaps_rollup");
      sum.proportional_mib += mib_after(memory, "\nPss:");
      sum.resident_mib += mib_after(memory, "\nRss:");
      ++sum.processes;
    }
  }
  if (sleeper == 0) throw Error(cat("found no sleeping command under ", contender.name));
  kill(sleeper, SIGKILL);
  run.finish();
  // What it leaves behind must not count against the next.
  for (const pid_t process : descendants()) kill(process, SIGKILL);
  while (wait(nullptr) > 0) {
  }
  return sum;
}

}  // namespace

void bench_memory(size_t rounds) {
  const Arena arena;
  const std::string script = cat(arena.fetch_from(kAllowedHost), " && echo >written && echo asleep && exec sleep 60");
  std::vector<Contender> contenders = arena.contenders(Rules::kOneHost, arena.project(), {"sh", "-c", script});
  std::erase_if(contenders, [](const Contender& contender) { return contender.name == kNoSandbox; });

  must(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans");  // So that a daemon is counted too.
  std::map<std::string, std::vector<Footprint>> samples;
  for (size_t round = 0; round < std::min(rounds, kMemoryRounds); ++round) {
    for (const Contender& contender : contenders) samples[contender.name].push_back(footprint_of(contender));
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);

  std::printf("\n%-54s %10s %10s %15s\n", "Memory, with the proxy running", "PSS MiB", "RSS MiB", "processes");
  std::map<std::string, double> medians = {{kSandboxRuntime, NAN}};
  for (const Contender& contender : contenders) {
    std::vector<Footprint>& series = samples[contender.name];
    std::ranges::sort(series, {}, &Footprint::proportional_mib);
    const Footprint& median = series[series.size() / 2];
    std::printf("  %-52s %10.1f %10.1f %15zu\n", contender.name.c_str(), median.proportional_mib, median.resident_mib,
                median.processes);
    medians[contender.name] = median.proportional_mib;
  }
  record_at_most("memory: policyc over sandbox-runtime", medians[kPolicyc] / medians[kSandboxRuntime], 0.25);
}

}  // namespace policyc::test
