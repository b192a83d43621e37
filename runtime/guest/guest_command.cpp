#include "runtime/guest/guest_command.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/file_view.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/sandbox/capabilities.h"
#include "runtime/sandbox/seccomp.h"

namespace policyc {
namespace {

UniqueFd second_handle(const UniqueFd& file) {
  return UniqueFd(must(fcntl(file.get(), F_DUPFD_CLOEXEC, 3), "make the command's streams"));
}

/// The runtime may have left init descriptors that lead to the host.
void keep_only_standard_streams() {
  const Result<std::vector<FolderEntry>> open_now = disk().list("/proc/self/fd");
  if (!open_now) fail_to("list /proc/self/fd", open_now.error());
  for (const FolderEntry& entry : *open_now) {
    if (const int fd = std::stoi(entry.name); fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
}

/// The master, and the terminal itself.
std::pair<UniqueFd, UniqueFd> make_terminal() {
  constexpr std::string_view kAction = "make a terminal for the command";
  UniqueFd master(must(open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC), kAction));
  int number = 0;
  must(unlockpt(master.get()), kAction);
  must(ioctl(master.get(), TIOCGPTN, &number), kAction);
  UniqueFd terminal(must(open(cat("/dev/pts/", number).c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC), kAction));
  return {std::move(master), std::move(terminal)};
}

bool terminals_send_signals() {
  const auto [master, terminal] = make_terminal();
  const pid_t child = must(fork(), "try a terminal");
  if (child == 0) {
    sigset_t interrupt;  // It is blocked, as all are in init.
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    const timespec patience{0, 100'000'000};
    const bool has_typed = setsid() >= 0 && ioctl(terminal.get(), TIOCSCTTY, 0) == 0 && write_all(master.get(), "\x03");
    _exit(has_typed && sigtimedwait(&interrupt, nullptr, &patience) == SIGINT ? 0 : 1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

void take_identity(const GuestJob& job) {
  if (job.group && *job.group != getegid()) {
    must(setgroups(0, nullptr), "drop init's groups");
    must(setresgid(*job.group, *job.group, *job.group), "take the command's group");
  }
  if (job.user && *job.user != geteuid()) must(setresuid(*job.user, *job.user, *job.user), "become the command's user");
}

void reset_all_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

/// Returns only if the program cannot be started.
void execute_job(const GuestJob& job) {
  std::vector<std::string> variables;
  variables.reserve(job.environment.size());
  for (const auto& [name, value] : job.environment) variables.push_back(cat(name, '=', value));
  const auto pointers_to = [](const std::vector<std::string>& strings) {
    std::vector<char*> pointers(strings.size() + 1);
    for (size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
    return pointers;
  };
  std::vector<char*> environment = pointers_to(variables);
  const std::vector<char*> arguments = pointers_to(job.argv);
  char** const own = std::exchange(environ, environment.data());
  execvp(arguments[0], arguments.data());
  environ = own;
}

}  // namespace

GuestCommand::GuestCommand(const GuestJob& job, const Limits& limits, GuestHooks& hooks) {
  make_streams(job);
  // The child says nothing if it execs. Else it sends the exec's errno as one byte, or a zero and what failed before.
  auto [answer, question] = make_pipe();
  pid_ = must(fork(), "start the command");
  if (pid_ == 0) {
    try {
      confine_self(job, limits, hooks);
      execute_job(job);
      write_all(question.get(), std::string(1, static_cast<char>(errno)));
    } catch (const std::exception& error) {
      write_all(question.get(), cat('\0', error.what()));
    }
    _exit(127);
  }
  question.reset();
  theirs_ = {};
  const Result<std::string> word = read_all(answer.get(), Link::kMaxText);
  if (!word) fail_to("start the command", word.error());
  if (word->size() > 1) throw Error(word->substr(1));
  if (!word->empty()) exec_error_ = static_cast<unsigned char>(word->front());
}

void GuestCommand::confine_self(const GuestJob& job, const Limits& limits, GuestHooks& hooks) const {
  must(setsid(), "give the command a session");
  if (terminal_) must(ioctl(terminal_.get(), TIOCSCTTY, 0), "give the command its terminal");
  for (int fd = 0; fd < 3; ++fd) must(dup2(theirs_.at(fd).get(), fd), "give the command its streams");
  keep_only_standard_streams();
  if (!limits.take_on()) fail_to("put the command under its limits");
  bound_capabilities(0);
  take_identity(job);
  if (!keep_only(0)) fail_to("drop the command's capabilities");
  forbid_new_privileges();
  hooks.confine();
  umask(job.umask);
  must(chdir(job.working_folder.c_str()), cat("enter ", printable(job.working_folder)));
  reset_all_signals();
  must(load_filter_without_listener(job.filter), "load the seccomp filter");
}

void GuestCommand::open_terminal(const StreamLayout& layout) {
  std::tie(master_, terminal_) = make_terminal();
  must(tcsetattr(terminal_.get(), TCSANOW, &layout.modes), "set the terminal's modes");
  resize(layout.window);
}

void GuestCommand::make_streams(const GuestJob& job) {
  for (int fd = 0; fd < 3; ++fd) {
    UniqueFd& ours = ours_.at(fd);
    UniqueFd& theirs = theirs_.at(fd);
    const StreamLayout::Kind kind = job.streams.kinds.at(fd);
    if (kind == StreamLayout::Kind::kSameAsOutput) {
      theirs = second_handle(theirs_[STDOUT_FILENO]);
      continue;
    }
    if (kind == StreamLayout::Kind::kTerminal) {
      if (!master_) open_terminal(job.streams);
      ours = second_handle(master_);
      theirs = second_handle(terminal_);
      if (fd == STDIN_FILENO && !terminals_send_signals()) std::tie(keyboard_, ours) = make_pipe();
    } else {
      std::tie(ours, theirs) = make_pipe();
      if (fd == STDIN_FILENO) std::swap(ours, theirs);
    }
    must(fcntl(ours.get(), F_SETFL, O_NONBLOCK), "make the command's streams");
    // So that `>/dev/stderr` can open it again.
    if (job.user && *job.user != geteuid())
      must(fchown(theirs.get(), *job.user, -1), "hand over the command's streams");
  }
}

void GuestCommand::attach(Link& link) {
  for (int fd = 0; fd < 3; ++fd) {
    if (ours_.at(fd))
      link.attach(fd, std::move(ours_.at(fd)), fd == STDIN_FILENO ? Link::Use::kSink : Link::Use::kSource);
  }
}

void GuestCommand::resize(uint32_t window) const {
  const winsize size{static_cast<uint16_t>(window >> 16), static_cast<uint16_t>(window), 0, 0};
  ioctl(master_.get(), TIOCSWINSZ, &size);
}

pollfd GuestCommand::keyboard_watch() const {
  return keys_.empty() ? pollfd{keyboard_.get(), POLLIN, 0} : pollfd{master_.get(), POLLOUT, 0};
}

void GuestCommand::pass_keys() {
  if (keys_.empty()) {
    std::array<char, 1024> typed;
    const ssize_t count = read(keyboard_.get(), typed.data(), typed.size());
    if (count <= 0) return keyboard_.reset();
    termios modes{};
    const bool sends_signals = tcgetattr(master_.get(), &modes) == 0 && (modes.c_lflag & ISIG) != 0;
    for (const char key : std::string_view(typed.data(), count)) {
      const auto is = [&](int control) {
        return sends_signals && key != 0 && key == static_cast<char>(modes.c_cc[control]);
      };
      if (is(VINTR) || is(VQUIT)) {
        signal(is(VINTR) ? SIGINT : SIGQUIT, SignalTarget::kGroup);  // Init cannot ask which job is in the foreground.
      } else {
        keys_ += key;
      }
    }
  }
  const ssize_t written = write(master_.get(), keys_.data(), keys_.size());
  if (written >= 0 || errno != EAGAIN) keys_.erase(0, written < 0 ? keys_.size() : written);
}

void GuestCommand::signal(int number, SignalTarget target) const {
  kill(target == SignalTarget::kAll ? -1 : target == SignalTarget::kGroup ? -pid_ : pid_, number);
}

}  // namespace policyc
