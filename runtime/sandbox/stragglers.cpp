#include "runtime/sandbox/stragglers.h"

#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "base/files.h"
#include "base/text.h"
#include "runtime/sandbox/ending_signals.h"
#include "runtime/sandbox/process_tree.h"

namespace policyc {
namespace {

constexpr std::chrono::milliseconds kStragglerRound(50);
constexpr std::chrono::seconds kLongestStragglerWait(1);

std::string left_running_notice(const std::vector<pid_t>& processes) {
  std::set<std::string> names;
  for (const pid_t pid : processes) {
    const Result<std::string> name = read_file(cat("/proc/", pid, "/comm"), 64);
    if (name && names.size() < 8) names.insert(printable(trim(*name)));
  }
  if (names.empty()) return {};
  return cat("ended what the command left running (", join({names.begin(), names.end()}, ", "),
             "): nothing outlives a run, so keep a server in the foreground of a command of its own");
}

}  // namespace

void Stragglers::note_signal(int number) { is_hurried_ = is_hurried_ || is_ending_signal(number); }

std::optional<int> Stragglers::tick(int wait_status) {
  if (!reap_ended_children()) return std::nullopt;
  const Clock::time_point now = Clock::now();
  if (!deadline_) {
    // What a terminal sends may have gone straight to the command.
    if (WIFSIGNALED(wait_status)) note_signal(WTERMSIG(wait_status));
    deadline_ = now + kLongestStragglerWait;
    next_look_ = now + kStragglerRound;
  }
  if (now >= next_look_) {
    const std::vector<pid_t> left = command_processes();
    // One whose call a worker of the supervisor is answering sleeps meanwhile.
    if (is_hurried_ || now >= *deadline_ || (!may_be_at_work(left) && !may_be_at_work({getpid()}))) {
      if (reap_ended_children()) notice_ = left_running_notice(left);
      return std::nullopt;
    }
    next_look_ = now + kStragglerRound;
  }
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(next_look_ - now).count());
}

}  // namespace policyc
