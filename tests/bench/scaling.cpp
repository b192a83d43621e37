#include "tests/bench/scaling.h"

#include <sys/resource.h>

#include <cstdio>
#include <functional>

#include "base/text.h"
#include "tests/support/test_server.h"

namespace policyc::test {
namespace {

/// What one size of one dimension is measured in: a git project of its own.
struct ScalingProject {
  const World& world;
  std::string folder;
  std::string server;  ///< As bash names a connection to it.

  void prepare(const std::string& script) const { world.prepare(cat("cd ", world.path(folder), '\n', script)); }
  void policy(const std::string& text) const {
    world.write(folder + "/policyc.toml", text);
    prepare("policyc trust");
  }
  ScalingTrial run(const std::string& script, const std::string& expected = "finished") const {
    return {{"run", "-c", script + " && echo finished"}, expected, "", folder};
  }
  ScalingTrial hook(std::string_view command) const {
    return hook_trial(world, command, R"("permissionDecision":"allow")", folder);
  }
};

std::string listed(std::string_view key, std::string_view entry, size_t count) {
  return cat(key, " = [", numbered(cat('"', entry, "\",\n"), count), "]\n");
}

std::string command_rules(size_t count) {
  return listed("commands.allow", "git verb# *", count / 2) + listed("commands.deny", "tool# *", count / 4) +
         listed("commands.ask", "* --flag#", count / 4);
}

ScalingTrial path_rules(const ScalingProject& project, std::string_view key, std::string_view entry, size_t count) {
  project.policy(listed(key, entry, count));
  return project.run("mkdir new && : >new/a && mv new newer && rm -r newer");
}

ScalingTrial hidden_files(const ScalingProject& project, size_t count) {
  project.prepare(cat("mkdir keys; touch keys/{0..", count - 1, '}'));
  return path_rules(project, "filesystem.deny_read", "keys/#", count);
}

ScalingTrial read_only_folders(const ScalingProject& project, size_t count) {
  project.prepare(cat("mkdir -p vendor/{0..", count - 1, '}'));
  return path_rules(project, "filesystem.deny_write", "vendor/#", count);
}

ScalingTrial writable_folders(const ScalingProject& project, size_t count) {
  project.prepare(cat("mkdir -p $PWD-others/{0..", count - 1, '}'));
  return path_rules(project, "filesystem.allow_write", project.world.path(project.folder + "-others/#"), count);
}

ScalingTrial hiding_globs(const ScalingProject& project, size_t count) {
  project.prepare("mkdir -p src/{0..19}; touch src/{0..19}/{a,b,c,d}.c src/{0..19}/a.key1");
  return path_rules(project, "filesystem.deny_read", "**/*.key#", count);
}

ScalingTrial read_only_globs(const ScalingProject& project, size_t count) {
  return path_rules(project, "filesystem.deny_write", "**/*.lock#", count);
}

ScalingTrial host_rules(const ScalingProject& project, size_t count) {
  project.policy(cat("network.allow = [", numbered(R"("h#.test:443", "*.h#.test",)", count / 4), "\"allowed.test\"]\n",
                     listed("network.deny", "bad#.test", count / 2)));
  return project.run(cat("! : <>/dev/tcp/other.test/80 && read line <", project.server));
}

ScalingTrial judged_by_rules(const ScalingProject& project, size_t count) {
  project.policy(command_rules(count));
  return project.hook("git status && npm test 2>&1 | tail -20");
}

ScalingTrial checked_rules(const ScalingProject& project, size_t count) {
  const size_t each = count / 10;
  project.policy(cat(command_rules(4 * each), listed("network.allow", "h#.test", each),
                     listed("network.deny", "*.bad#.test", each), listed("filesystem.deny_read", "keys/#", each),
                     listed("filesystem.allow_read", "keys/#/public", each),
                     listed("filesystem.deny_write", "vendor/#", 2 * each)));
  return {{"check"}, "policyc.toml: ", "", project.folder};
}

/// A command that is made longer by repeating its middle, under 500 rules.
auto growing_command(std::string_view start, std::string_view middle, std::string_view end) {
  return [=](const ScalingProject& project, size_t bytes) {
    project.policy(command_rules(500));
    std::string command = numbered(middle, bytes / middle.size());
    command.resize(command.rfind(middle.back(), bytes) + 1);
    return project.hook(cat(start, command, end));
  };
}

/// Bash does all the work itself, so that the peak is policyc's.
auto repeated_in_bash(std::string_view step, const char* expected) {
  return [=](const ScalingProject& project, size_t count) {
    project.policy("network.allow = [\"allowed.test\"]\n");
    return project.run(cat("server=", project.server, "; for ((i = 0; i < ", count, "; i++)); do ", step,
                           " || exit; done 2>/dev/null"),
                       expected);
  };
}

struct Dimension {
  const char* name;
  size_t usual;
  std::function<ScalingTrial(const ScalingProject&, size_t)> prepare;
  size_t largest = 100 * usual;
};

std::vector<Dimension> dimensions() {
  constexpr size_t kLongest = 1'000'000;
  return {
      {"hidden files", 50, hidden_files},
      {"read-only folders", 50, read_only_folders},
      {"writable folders", 5, writable_folders},
      {"globs that hide", 20, hiding_globs},
      {"globs that deny writes", 20, read_only_globs},
      {"host rules", 50, host_rules},
      {"command rules, hook", 80, judged_by_rules},
      {"rules of all kinds, check", 90, checked_rules},
      {"bytes of lines", 1000, growing_command("", "git status && npm test 2>&1 | tail -20\n", ""), kLongest},
      {"bytes of a pipeline", 1000, growing_command("", "sort -k# |", " cat"), kLongest},
      {"bytes of arguments", 1000, growing_command("cat ", "src/file#.c ", ""), kLongest},
      {"bytes of substitutions", 1000, growing_command("echo ", "\"$(basename a/#)\";echo;", ""), kLongest},
      {"bytes of assignments", 1000, growing_command("", "v#=a; echo $v# >out#\n", ""), kLongest},
      {"bytes of a heredoc", 1000, growing_command("cat >notes <<E\n", "line # of $HOME\n", "E"), kLongest},
      {"distinct denied writes", 100, repeated_in_bash("! : >~/file$i", "more denials")},
      {"repeated denied writes", 100, repeated_in_bash("! : >~/file", "denied write")},
      {"distinct denied hosts", 30, repeated_in_bash("! : </dev/tcp/h$i.test/80", "more denials")},
      {"connections in sequence", 10, repeated_in_bash("read line <$server", "finished")},
      {"connections at once", 10, repeated_in_bash("exec {fd}<$server && read line <&$fd", "finished")},
  };
}

/// Each size is ten times the last, so the growth of what is linear is at most ten.
void print_growth(const char* unit, const std::vector<ScalingCost>& costs, double ScalingCost::*figure) {
  constexpr size_t kColumns = 4;
  std::printf(" %-4s", unit);
  for (const ScalingCost& cost : costs) std::printf(" %8.1f", cost.*figure);
  for (size_t i = costs.size(); i < kColumns; ++i) std::printf(" %8s", "");
  for (size_t i = 1; i < costs.size(); ++i) std::printf(" %5.1f", costs[i].*figure / costs[i - 1].*figure);
  std::printf("\n");
}

void measure_dimension(const Dimension& dimension, size_t rounds) {
  const World world;
  const TestServer server([](Wire& wire) {
    wire.send("hello\n");
    wire.read_rest();
  });
  std::vector<ScalingTrial> trials;
  for (size_t size = dimension.usual; size <= dimension.largest; size *= 10) {
    const ScalingProject project{world, cat("ws/", size), cat("/dev/tcp/allowed.test/", server.port())};
    world.prepare(cat("git init -q ", size));
    trials.push_back(dimension.prepare(project, size));
  }
  const std::vector<ScalingCost> costs = measure_trials(world, trials, rounds);
  std::printf("%6zu %-26s", dimension.usual, dimension.name);
  print_growth("ms", costs, &ScalingCost::milliseconds);
  std::printf("%33s", "");
  print_growth("MiB", costs, &ScalingCost::peak_mib);
  static_cast<void>(std::fflush(stdout));
}

}  // namespace

void bench_scaling(size_t rounds) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  enter_private_network();
  const TestHosts hosts;
  std::printf("\n%-38s %8s %8s %8s %8s  %s\n", "Scaling", "usual", "10x", "100x", "1000x", "growth at each step");
  for (const Dimension& dimension : dimensions()) measure_dimension(dimension, rounds);
}

}  // namespace policyc::test
