#include "runtime/sandbox/limits_watch.h"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "compiler/policy/limits.h"
#include "runtime/sandbox/limits.h"
#include "runtime/sandbox/process_tree.h"

namespace policyc {
namespace {

constexpr std::chrono::milliseconds kTimeoutGrace(2000);
constexpr int kThreadCountIntervalMs = 50;
constexpr int kLongestLimitWaitMs = 60'000;

uint64_t threads_of(std::string_view process) {
  struct stat tasks {};
  return stat(cat("/proc/", process, "/task").c_str(), &tasks) == 0 ? tasks.st_nlink - 2 : 0;
}

uint64_t threads_of_commands() {
  const Result<std::vector<FolderEntry>> entries = disk().list("/proc");
  if (!entries) return 0;
  uint64_t total = 0;
  for (const FolderEntry& entry : *entries) {
    const bool is_process = entry.name.find_first_not_of("0123456789") == std::string::npos;
    if (is_process && entry.name != "1") total += threads_of(entry.name);
  }
  return total;
}

}  // namespace

LimitsWatch::LimitsWatch(const LimitSettings& settings, std::optional<uint64_t> thread_ceiling)
    : settings_(settings), thread_ceiling_(thread_ceiling) {
  if (!settings.timeout) return;
  deadline_ = Clock::now() + std::chrono::milliseconds(parse_timeout(settings.timeout->text).value());
}

int LimitsWatch::tick() {
  count_threads();
  if (deadline_ && Clock::now() >= *deadline_) {
    if (std::exchange(timed_out_, true)) {
      signal_commands(SIGKILL);
      deadline_.reset();
    } else {
      signal_commands(SIGTERM);
      signal_commands(SIGCONT);  // What is stopped could not act on it.
      deadline_ = Clock::now() + kTimeoutGrace;
    }
  }
  if (!deadline_) return thread_ceiling_ ? kThreadCountIntervalMs : -1;
  const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(*deadline_ - Clock::now()).count();
  return static_cast<int>(std::clamp<int64_t>(left, 0, thread_ceiling_ ? kThreadCountIntervalMs : kLongestLimitWaitMs));
}

void LimitsWatch::note_workers() {
  own_threads_ = std::max<uint64_t>(own_threads_, 3);  // This thread, a worker, and the one that stands by.
}

std::vector<Denial> LimitsWatch::hits() const {
  std::vector<Denial> hits = hits_;
  if (timed_out_) hits.push_back(limit_reached(settings_.timeout.value()));
  return hits;
}

void LimitsWatch::count_threads() {
  if (!thread_ceiling_) return;
  own_threads_ = std::max(own_threads_, threads_of("1"));
  if (own_threads_ + threads_of_commands() < *thread_ceiling_) return;
  thread_ceiling_.reset();
  hits_.push_back(limit_reached(settings_.processes.value()));
}

}  // namespace policyc
