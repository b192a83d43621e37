#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "hooks/shell/analysis.h"
#include "tests/bench/benchmarks.h"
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

/// An agent with the hook installed and a session open, in a project with a deny rule and an ask rule.
class HookedAgent {
 public:
  explicit HookedAgent(std::string agent) : agent_(std::move(agent)) {
    scratch_.write("home/project/policyc.toml", "[commands]\ndeny = [\"sudo *\"]\nask = [\"git push *\"]\n");
    milliseconds_to_run({.argv = {build_path("policyc"), "install", agent_}});
    if (agent_ == "claude") {
      make_folders(scratch_.path("home/.claude/session-env/bench"));
      setenv("CLAUDE_PROJECT_DIR", scratch_.path("home/project").c_str(), 1);
      setenv("CLAUDE_ENV_FILE", scratch_.path("home/.claude/session-env/bench/sessionstart-hook-0.sh").c_str(), 1);
    }
    milliseconds_to_run(event(R"("hook_event_name":"SessionStart","source":"startup")"));
    unsetenv("CLAUDE_ENV_FILE");
    require_decision(shell_call("sudo true"), "deny");
  }

  /// Checks the answer first, since a hook that fails early would look fast.
  Contender allowed_call(const std::string& name, std::string_view command) {
    Contender call = shell_call(command);
    call.name = name;
    require_decision(call, "allow");
    return call;
  }

 private:
  Contender event(std::string_view fields) {
    const std::string json = cat(R"({"session_id":"bench","permission_mode":"default","cwd":)",
                                 in_quotes(scratch_.path("home/project")), ',', fields, '}');
    return {"", {build_path("policyc"), "hook", agent_}, scratch_.write(cat("event", ++events_), json)};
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
  size_t events_ = 0;
};

std::string grown_to(const GrowingCommand& command, size_t bytes) {
  std::string text(command.start);
  while (text.size() + command.middle.size() + command.end.size() <= bytes) text += command.middle;
  return cat(text, command.end);
}

}  // namespace

void bench_hook(size_t rounds) {
  for (const char* name : {"claude", "codex"}) {
    HookedAgent agent(name);
    std::vector<Contender> contenders = {{"/bin/true", {"/bin/true"}}};
    for (const char* command : kTypicalCommands) contenders.push_back(agent.allowed_call(command, command));
    print_comparison(cat("policyc hook ", name), contenders, 0, rounds);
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
