#include "runtime/engines/signals.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/error.h"

namespace policyc {
namespace {

sigset_t signal_set_of(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

sigset_t every_signal() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

UniqueFd watch_signals(const sigset_t& set) {
  return UniqueFd(must(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

void suffer_signal(int number) {
  const sigset_t set = signal_set_of(number);
  signal(number, SIG_DFL);
  kill(getpid(), number);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

/// A standard stream that is this process's terminal, with this process in the foreground; else -1.
int foreground_terminal() {
  for (const int stream : {STDERR_FILENO, STDIN_FILENO, STDOUT_FILENO}) {
    if (tcgetpgrp(stream) == getpgrp()) return stream;
  }
  return -1;
}

}  // namespace

InheritedSignals hold_signals() {
  InheritedSignals before{};
  const sigset_t all = every_signal();
  sigprocmask(SIG_BLOCK, &all, &before.blocked);
  before.ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  return before;
}

UniqueFd watch_all_signals() { return watch_signals(every_signal()); }

UniqueFd watch_children() { return watch_signals(signal_set_of(SIGCHLD)); }

int next_signal(const UniqueFd& watch, bool* from_terminal) {
  signalfd_siginfo about{};
  while (read(watch.get(), &about, sizeof about) == sizeof about) {
    if (from_terminal != nullptr)
      *from_terminal = about.ssi_code == SI_KERNEL && about.ssi_signo != SIGHUP && about.ssi_signo != SIGALRM;
    // Our own broken pipe or full file is no concern of the command's.
    if (static_cast<pid_t>(about.ssi_pid) != getpid()) return static_cast<int>(about.ssi_signo);
  }
  return 0;
}

bool take_signal_from_outside(int number) {
  const sigset_t set = signal_set_of(number);
  const timespec now{};
  siginfo_t about{};
  return sigtimedwait(&set, &about, &now) == number && about.si_pid == 0;
}

void Terminal::stop_like_command(int number, bool asked_from_outside) const {
  // Otherwise a tool in the sandbox has stopped it, and could not continue this process afterwards.
  if (asked_from_outside || terminal_) suffer_signal(number);
}

void end_like_command(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  prctl(PR_SET_DUMPABLE, 0);  // The command has left its own core, if any.
  suffer_signal(WTERMSIG(wait_status));
  _exit(128 + WTERMSIG(wait_status));
}

Terminal::Terminal() : terminal_(fcntl(foreground_terminal(), F_DUPFD_CLOEXEC, 3)) {}

Terminal::~Terminal() {
  if (!terminal_) return;
  const pid_t holder = tcgetpgrp(terminal_.get());
  // If the holder still lives, it is the person's shell, which has put us in the background.
  if (holder != getpgrp() && (holder <= 0 || (kill(-holder, 0) < 0 && errno == ESRCH)))
    tcsetpgrp(terminal_.get(), getpgrp());
}

}  // namespace policyc
