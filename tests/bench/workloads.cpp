// A build, a search and an unpacking in each sandbox.
#include <unistd.h>

#include <functional>

#include "base/files.h"
#include "base/text.h"
#include "tests/bench/arena.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/targets.h"

namespace policyc::test {
namespace {

constexpr size_t kBuildSources = 6;
constexpr size_t kArchivedFiles = 9000;
constexpr size_t kArchivedInFolder = 15;

constexpr const char* kMakefile = R"(objects := $(patsubst src/%.cpp,build/%.o,$(wildcard src/*.cpp))
build/program: $(objects)
	g++ -o $@ $^
build/%.o: src/%.cpp
	mkdir -p build && g++ -O1 -MMD -c -o $@ $<
)";

constexpr const char* kBuildSource = R"((int count) {
  std::map<int, std::string> names;
  for (int i = 0; i < count; ++i) names[i] = std::to_string(i);
  return static_cast<int>(names.size());
}
)";

/// `afterwards` throws unless the command did its work.
Comparison compare_work(const Arena& arena, const std::string& title, const Words& command,
                        const std::function<void()>& afterwards, size_t rounds, double seconds_each,
                        bool also_namespaces_engine = false) {
  std::vector<Contender> contenders =
      arena.contenders(Rules::kNoNetwork, arena.project(), command, also_namespaces_engine);
  for (Contender& contender : contenders) {
    contender.output_file = arena.path("output");
    contender.afterwards = afterwards;
  }
  return print_comparison(title, contenders, 0, rounds, seconds_each);
}

void run_script(const std::string& script) { milliseconds_to_run({.argv = {"sh", "-ec", script}}); }

}  // namespace

void bench_build(size_t rounds) {
  const Arena arena;
  arena.write("home/project/Makefile", kMakefile);
  arena.write("home/project/src/part0.cpp", "int part1(int);\nint main() { return part1(3) - 3; }\n");
  for (size_t i = 1; i <= kBuildSources; ++i) {
    arena.write(cat("home/project/src/part", i, ".cpp"),
                cat("#include <map>\n#include <string>\nint part", i, kBuildSource));
  }
  const std::string jobs = cat("-j", sysconf(_SC_NPROCESSORS_ONLN));
  const auto check_and_clean = [] { run_script("build/program; rm -r build"); };
  const Comparison result = compare_work(arena, cat("make ", jobs, ", ", kBuildSources + 1, " C++ files"),
                                         {"make", jobs}, check_and_clean, rounds, 12);
  record_at_most("parallel C++ build: over no sandbox", result.ratio(kPolicyc, kNoSandbox), 1.05);
}

void bench_grep(size_t rounds) {
  const Arena arena;
  const Words command = {"grep", "-r", "pthread_mutex_lock", "/usr/include"};
  milliseconds_to_run({.argv = command}, arena.path("expected"));
  const auto check = [&] {
    if (arena.read("output") != arena.read("expected")) throw Error("grep found other lines in a sandbox");
  };
  const Comparison result = compare_work(arena, join(command, " "), command, check, rounds, 5);
  record_at_most("grep -r /usr/include: over no sandbox", result.ratio(kPolicyc, kNoSandbox), 1.25);
}

void bench_unpack(size_t rounds) {
  const Arena arena;
  for (size_t i = 0; i < kArchivedFiles; ++i) {
    const size_t folder = i / kArchivedInFolder;
    arena.write(cat("archived/package/group", folder / 20, "/part", folder, "/file", i, ".c"),
                std::string(200 + i * 37 % 3800, 'x'));
  }
  const std::string archive = arena.path("package.tar");
  milliseconds_to_run({.argv = {"tar", "cf", archive, "-C", arena.path("archived"), "package"}});
  const auto check_and_clean = [] {
    run_script(cat("test $(find package -type f -size +0 | wc -l) = ", kArchivedFiles, "; rm -r package"));
  };
  const Comparison result =
      compare_work(arena, "tar xf, 9,000 files", {"tar", "xf", archive}, check_and_clean, rounds, 5, true);
  record_at_most("unpacking 9,000 files: over no sandbox", result.ratio(kPolicyc, kNoSandbox), 2);
  record_at_most("unpacking 9,000 files, --engine namespaces: over no sandbox",
                 result.ratio(kPolicycNamespaces, kNoSandbox), 1.1);
}

}  // namespace policyc::test
