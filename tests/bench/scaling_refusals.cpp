// The limits of docs/limits.md that a file or an event can pass, each passed by far.
#include <cstdio>
#include <functional>

#include "base/text.h"
#include "tests/bench/scaling.h"

namespace policyc::test {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

struct Refusal {
  const char* name;
  std::function<ScalingTrial(const World&)> prepare;
};

/// `start`, `middle` so many times, and `end`.
struct RepeatedText {
  std::string_view start, middle;
  size_t count;
  std::string_view end = {};

  std::string str() const { return cat(start, numbered(middle, count), end); }
};

auto refused_file(const char* name, RepeatedText text, const char* expected) {
  return [=](const World& world) {
    return ScalingTrial{{"run", "--policy", world.write(cat("outside/", name), text.str()), "--", "true"}, expected};
  };
}

auto refused_project(const char* script, const char* expected) {
  return [=](const World& world) {
    world.prepare(script);
    return ScalingTrial{{"run", "--", "true"}, expected};
  };
}

auto refused_command(RepeatedText text, const char* expected) {
  return [=](const World& world) { return hook_trial(world, text.str(), expected); };
}

auto refused_input(const std::vector<std::string>& arguments, RepeatedText text, const char* expected) {
  return [=](const World&) { return ScalingTrial{arguments, expected, text.str()}; };
}

std::vector<Refusal> refusals() {
  constexpr std::string_view kSixteenBytes = "0123456789abcdef";
  return {
      {"a policy of 10 GiB", refused_project("truncate -s 10G policyc.toml", "larger than")},
      {"TOML nested 1,000,000 deep", refused_file("p.toml", {"a = ", "[", 1'000'000}, "nested at most")},
      {"JSON nested 200,000 deep", refused_file("p.json", {"", "{\"a\":", 200'000}, "nested at most")},
      {"100,000 entries", refused_file("p.toml", {"commands.deny = [", "'a#',", 100'000, "]"}, "at most 10000")},
      {"80,000 errors", refused_file("p.toml", {"", "key# = 1\n", 80'000}, "key0")},
      {"a path of 1,000,000 bytes",
       refused_file("p.toml", {"filesystem.deny_read = ['", "a/", 500'000, "']"}, "at most 4095")},
      {"a pattern of 1,000,000 bytes",
       refused_file("p.toml", {"commands.deny = ['", "a*", 500'000, "']"}, "at most 16384")},
      {"extends nested 1,000 deep",
       refused_project(R"(for i in {1..1000}; do echo "extends = ['$((i + 1)).toml']" >$i.toml; done
                          cp 1.toml policyc.toml)",
                       "at most 16 deep")},
      {"5,000 files extended",
       refused_project(R"sh(touch {1..5000}.toml; echo "extends = [$(printf "'%s'," [0-9]*)]" >policyc.toml)sh",
                       "at most 64 files")},
      {"Starlark of 4,000,000,000 steps",
       refused_file("p.rules", {"r = range(65000)\nfor a in r:\n  for b in r: pass\n", "", 0}, "steps")},
      {"Starlark nested 1,000,000 deep", refused_file("p.rules", {"x = ", "[", 1'000'000}, "levels deep")},
      {"9,000 writable folders",
       refused_project(R"sh(echo "filesystem.allow_write = [$(printf "'~/%s'," {1..9000})]" >policyc.toml
                            policyc trust)sh",
                       "paths to protect")},
      {"a git index of 10 GiB", refused_project("git init -q; truncate -s 10G .git/index", "larger than")},
      {"a command of 15 MiB", refused_command({"echo ", kSixteenBytes, 15 * kMebibyte / 16}, "longer than")},
      {"a command nested 500,000 deep", refused_command({"", "$(", 500'000}, "\"deny\"")},
      {"200,000 wrappers", refused_command({"", "env ", 200'000, "true"}, "\"deny\"")},
      {"an event of 64 MiB", refused_input({"hook", "claude"}, {"\"", kSixteenBytes, 4 * kMebibyte}, "16 MiB")},
      {"an event nested 10,000,000 deep", refused_input({"hook", "claude"}, {"", "[[[[[[[[[[", 1'000'000}, "64 deep")},
      {"an editor's message of 1 TB",
       refused_input({"lsp"}, {"Content-Length: 1000000000000\r\n\r\n", "", 0}, "error")},
      {"an HTTP header without end",
       [](const World&) {
         return ScalingTrial{{"run", "-c", R"(exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}
           { printf 'GET http://a.test/ HTTP/1.1\r\n'; yes $'X: y\r'; } >&3 2>/dev/null & head -1 <&3)"},
                             " 431 "};
       }},
  };
}

}  // namespace

void bench_refusals(size_t rounds) {
  std::printf("\n%-38s %8s %8s\n", "Refusal of", "ms", "MiB");
  for (const Refusal& refusal : refusals()) {
    const World world;
    const ScalingCost cost = measure_trials(world, {refusal.prepare(world)}, rounds).front();
    std::printf("  %-36s %8.1f %8.1f\n", refusal.name, cost.milliseconds, cost.peak_mib);
    static_cast<void>(std::fflush(stdout));
  }
}

}  // namespace policyc::test
