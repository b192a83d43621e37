#include "cli/task_setup.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "cli/confine.h"
#include "cli/task_log.h"
#include "runtime/engines/signals.h"
#include "runtime/sandbox/ending_signals.h"

namespace policyc {
namespace {

/// Holds back the signals that end a set-up, so that its files are still searched.
class SetupSignals {
 public:
  SetupSignals() : on_child_(signal(SIGCHLD, SIG_DFL)) {
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    for (const int number : kEndingSignals) {
      struct sigaction action {};
      if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&held, number);
    }
    watch.reset(must(signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
    sigprocmask(SIG_BLOCK, &held, &before_);
  }
  ~SetupSignals() { restore(); }
  SetupSignals(const SetupSignals&) = delete;
  SetupSignals& operator=(const SetupSignals&) = delete;

  void restore() const {
    signal(SIGCHLD, on_child_);
    sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  UniqueFd watch;

 private:
  sighandler_t on_child_;
  sigset_t before_{};
};

[[noreturn]] void become_setup_launcher(const RunOptions& options, pid_t parent, int output, int messages) {
  try {
    // Its death ends the sandbox in turn.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent) _exit(kOwnFailure);
    const UniqueFd nothing(must(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
    must(dup2(nothing.get(), STDIN_FILENO), "close the set-up's input");
    must(dup2(output, STDOUT_FILENO), "send the set-up's output to its log");
    must(dup2(messages, STDERR_FILENO), "collect the set-up's denials");
    // The caller's other descriptors are meant for the command.
    must(syscall(SYS_close_range, 3, ~0U, CLOSE_RANGE_CLOEXEC), "keep descriptors from the set-up");
    run_confined(options);
  } catch (const std::exception& error) {
    tell(error.what());
  }
  _exit(kOwnFailure);
}

/// Reads what is there now. False if that is nothing; at the end it also stops `source` from being polled.
bool pour_into(TaskLog& log, pollfd& source) {
  std::array<char, 64 << 10> buffer{};
  const ssize_t count = source.fd < 0 ? -1 : read(source.fd, buffer.data(), buffer.size());
  if (count == 0) source.fd = -1;
  if (count > 0) log.add({buffer.data(), static_cast<size_t>(count)});
  return count > 0;
}

void show_setup_lines(const TaskLog& log, size_t most, std::string_view prefix) {
  std::string text;
  const std::deque<std::string>& lines = log.tail();
  for (size_t i = lines.size() - std::min(most, lines.size()); i < lines.size(); ++i)
    text += cat(prefix, lines[i], '\n');
  write_all(STDERR_FILENO, text);
}

}  // namespace

SetupOutcome run_setup(const RunOptions& options, const TaskSecrets& secrets, const std::string& log_path) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kProgressInterval(5);
  constexpr size_t kShownLines = 20;
  constexpr size_t kShownBytes = 120;

  UniqueFd file(open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) fail_to(cat("write ", printable(log_path)));
  TaskLog log(secrets, std::move(file));
  TaskLog messages(secrets, {});
  auto [output, output_end] = make_pipe();
  auto [told, told_end] = make_pipe();
  for (const int pipe : {output.get(), told.get()}) must(fcntl(pipe, F_SETFL, O_NONBLOCK), "read the set-up's output");

  const SetupSignals signals;
  const pid_t parent = getpid();
  const pid_t launcher = must(fork(), "start the set-up");
  if (launcher == 0) {
    signals.restore();
    become_setup_launcher(options, parent, output_end.get(), told_end.get());
  }
  output_end.reset();
  told_end.reset();

  SetupOutcome outcome;
  const Clock::time_point started = Clock::now();
  Clock::time_point shown = started;
  std::array<pollfd, 3> sources{{{output.get(), POLLIN, 0}, {told.get(), POLLIN, 0}, {signals.watch.get(), POLLIN, 0}}};
  while (must(waitpid(launcher, &outcome.wait_status, WNOHANG), "wait for the set-up") == 0) {
    poll(sources.data(), sources.size(), 1000);
    pour_into(log, sources[0]);
    pour_into(messages, sources[1]);
    bool from_terminal = false;
    if (const int number = next_signal(signals.watch, &from_terminal); number != 0 && number != SIGCHLD) {
      // A terminal's has reached the script already. A second ends one that ignores the first.
      if (outcome.interruption != 0 || !from_terminal) kill(launcher, outcome.interruption != 0 ? SIGKILL : number);
      outcome.interruption = number;
    }
    if (Clock::now() - shown < kProgressInterval) continue;
    shown = Clock::now();
    tell(cat("setting up, ", std::chrono::duration_cast<std::chrono::seconds>(shown - started).count(), " s",
             log.tail().empty() ? "" : cat(": ", printable(log.tail().back().substr(0, kShownBytes)))));
  }
  while (pour_into(log, sources[0]) || pour_into(messages, sources[1])) {
  }
  messages.finish();
  log.finish();
  if (outcome.wait_status != 0) show_setup_lines(log, kShownLines, "  | ");
  show_setup_lines(messages, TaskLog::kTailLines, "");
  return outcome;
}

}  // namespace policyc
