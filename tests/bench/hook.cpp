// The hook's whole process, on usual and on long commands.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "hooks/shell/analysis.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/options.h"
#include "tests/bench/targets.h"
#include "tests/bench/timing.h"

namespace policyc::test {
namespace {

constexpr const char* kTypicalCommands[] = {
    "git status && npm test 2>&1 | tail -20",
    "cat src/main.c",
    "make test > test.log 2>&1",
};

/// A command that is made longer by repeating its middle.
struct GrowingCommand {
  const char* name;
  std::string_view start, middle, end;
};

constexpr GrowingCommand kGrowingCommands[] = {
    {"lines", "", "git status && npm test 2>&1 | tail -20\n", ""},
    {"arguments", "echo", " some/argument", ""},
    {"heredoc", "cat > notes.txt <<'EOF'\n", "one more line of a long file\n", "EOF"},
};

/// An agent with the hook installed and a session open, in a project with a deny rule and an ask rule. `settings` is
/// a file to be the user's Claude Code settings. It must deny a forced push and the reading of `.env`.
class HookedAgent {
 public:
  explicit HookedAgent(std::string agent, const std::string& settings = {}) : agent_(std::move(agent)) {
    if (!settings.empty()) {
      make_folders(scratch_.path("home/.claude"));
      std::filesystem::copy_file(settings, scratch_.path("home/.claude/settings.json"));
      chmod(scratch_.path("home/.claude/settings.json").c_str(), 0644);
      scratch_.write("home/project/.env", "SECRET=1\n");
    }
    scratch_.write("home/project/policyc.toml", "[commands]\ndeny = [\"sudo *\"]\nask = [\"git push *\"]\n");
    for (build_ = 0; build_ < bench_options().executables.size(); ++build_) {
      open_session();
      require_decision(shell_call("sudo true"), "deny");
      if (settings.empty()) continue;
      require_decision(shell_call("git push --force origin"), "deny");  // The project's own rule only asks.
      require_decision(shell_call("cat .env"), "deny");
    }
  }

  /// Checks the answer first, since a hook that fails early would look fast.
  Contender allowed_call(const std::string& name, std::string_view command, size_t build = 0) {
    build_ = build;
    Contender call = shell_call(command);
    call.name = name;
    require_decision(call, "allow");
    return call;
  }

 private:
  const std::string& executable() const { return bench_options().executables[build_]; }

  /// A session belongs to one executable.
  void open_session() {
    milliseconds_to_run({.argv = {executable(), "install", agent_}});
    if (agent_ == "claude") {
      const std::string folder = scratch_.path(cat("home/.claude/session-env/bench", build_));
      make_folders(folder);
      setenv("CLAUDE_PROJECT_DIR", scratch_.path("home/project").c_str(), 1);
      setenv("CLAUDE_ENV_FILE", (folder + "/sessionstart-hook-0.sh").c_str(), 1);
    }
    milliseconds_to_run(event(R"("hook_event_name":"SessionStart","source":"startup")"));
    unsetenv("CLAUDE_ENV_FILE");
  }

  Contender event(std::string_view fields) {
    const std::string json = cat(R"({"session_id":"bench)", build_, R"(","permission_mode":"default","cwd":)",
                                 in_quotes(scratch_.path("home/project")), ',', fields, '}');
    return {"", {executable(), "hook", agent_}, scratch_.write(cat("event", ++events_), json)};
  }

  Contender shell_call(std::string_view command) {
    return event(cat(R"("hook_event_name":"PreToolUse","tool_name":"Bash","tool_use_id":"call_1",)",
                     R"("tool_input":{"command":)", in_quotes(command), '}'));
  }

  void require_decision(const Contender& call, std::string_view decision) const {
    milliseconds_to_run(call, scratch_.path("answer"));
    const std::string answer = scratch_.read("answer");
    if (answer.find(cat(R"("permissionDecision":")", decision, '"')) == std::string::npos) {
      throw Error(cat("the hook did not ", decision, ' ', in_quotes(call.name), ": ", answer.substr(0, 400)));
    }
  }

  ScratchProject scratch_;
  std::string agent_;
  size_t build_ = 0;
  size_t events_ = 0;
};

std::string grown_to(const GrowingCommand& command, size_t bytes) {
  std::string text(command.start);
  while (text.size() + command.middle.size() + command.end.size() <= bytes) text += command.middle;
  return cat(text, command.end);
}

/// Returns the ratio of the slowest command.
double compare_hook(const std::string& title, HookedAgent&& agent, size_t rounds) {
  std::vector<Contender> contenders = {{"/bin/true", {"/bin/true"}}};
  for (const char* command : kTypicalCommands) {
    for (size_t build = 0; build < bench_options().executables.size(); ++build) {
      contenders.push_back(agent.allowed_call(build_name(command, build), command, build));
    }
  }
  const Comparison result = print_comparison(title, contenders, 0, rounds);
  double slowest = 0;
  for (const char* command : kTypicalCommands) slowest = std::max(slowest, result.ratio(command, "/bin/true"));
  return slowest;
}

}  // namespace

void bench_hook(size_t rounds) {
  compare_hook("policyc hook claude", HookedAgent("claude"), rounds);
  compare_hook("policyc hook codex", HookedAgent("codex"), rounds);
  const std::pair<const char*, std::string> files[] = {
      {"500 lines of settings", source_path("tests/bench/claude_settings.json")},
      {"a user's 551 lines", shared_path("cases/settings/claude-1.json")}};
  for (const auto& [name, file] : files) {
    if (access(file.c_str(), R_OK) != 0) continue;  // The second is not ours to ship.
    const double ratio = compare_hook(cat("policyc hook claude, ", name), HookedAgent("claude", file), rounds);
    record_at_most(cat("hook, ", name, ": slowest command over /bin/true"), ratio, 3);
  }
}

void bench_hook_sizes(size_t rounds) {
  HookedAgent agent("claude");
  for (const GrowingCommand& command : kGrowingCommands) {
    std::vector<size_t> sizes;
    std::vector<Contender> calls;
    for (size_t bytes = 4096; bytes <= kMaxScriptBytes; bytes *= 4) {
      sizes.push_back(bytes >> 10);
      calls.push_back(agent.allowed_call(cat(bytes >> 10, " KiB"), grown_to(command, bytes)));
    }
    const std::vector<Timing> timings = time_in_turns(calls, std::max<size_t>(rounds / 60, 1));
    std::printf("\n%-12s %10s %10s\n", command.name, "median ms", "ms per KiB");
    for (size_t i = 0; i < calls.size(); ++i) {
      std::printf("  %-10s %10.2f %10.3f\n", calls[i].name.c_str(), timings[i].median_ms,
                  timings[i].median_ms / static_cast<double>(sizes[i]));
    }
  }
}

}  // namespace policyc::test
