#include "tests/support/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "tests/support/container.h"
#include "tests/support/lacking.h"

namespace policyc::test {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Makes a pipe that `user` can reopen as /dev/stdout, and returns the end to write to.
UniqueFd make_output_pipe(UniqueFd& read_end, uid_t user) {
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  must(fchown(ends[1], user, -1), "give away a pipe");
  read_end.reset(ends[0]);
  return UniqueFd(ends[1]);
}

}  // namespace

Process::Process(const Launch& launch) {
  const UniqueFd in(memfd_create("input", MFD_CLOEXEC));
  write_all(in.get(), launch.input);
  lseek(in.get(), 0, SEEK_SET);
  const UniqueFd out = make_output_pipe(out_, launch.user);
  const UniqueFd err = make_output_pipe(err_, launch.user);

  std::vector<std::string> variables;
  for (const auto& [name, value] : launch.environment) variables.push_back(cat(name, '=', value));
  std::vector<char*> envp = pointers_to(variables);
  const std::vector<char*> argv = pointers_to(launch.argv);

  if (lacks_listener() && !take_listener()) fail_to("take the seccomp listener");
  pid_ = must(fork(), "fork");
  if (pid_ == 0) {
    setsid();
    dup2(in.get(), STDIN_FILENO);
    dup2(out.get(), STDOUT_FILENO);
    dup2(err.get(), STDERR_FILENO);
    closefrom(3);
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    if (launch.own_tmp && (unshare(CLONE_NEWNS) < 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) < 0 ||
                           mount("tmpfs", "/tmp", "tmpfs", 0, nullptr) < 0)) {
      _exit(119);
    }
    if (!in_test_container() && !take_features_away()) _exit(118);
    const uid_t user = launch.user;
    if (user != getuid() && (setgroups(0, nullptr) < 0 || setgid(user) < 0 || setuid(user) < 0)) _exit(120);
    if (chdir(launch.folder.c_str()) < 0) _exit(121);
    environ = envp.data();
    execvp(argv[0], argv.data());
    _exit(127);
  }
  ended_ = UniqueFd(syscall(SYS_pidfd_open, pid_, 0));
}

Process::~Process() {
  if (pid_ < 0) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::read_more(int timeout_ms) {
  std::array<pollfd, 3> watched{{{out_.get(), POLLIN, 0}, {err_.get(), POLLIN, 0}, {ended_.get(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), timeout_ms) <= 0) return false;
  const auto drain = [](const pollfd& polled, UniqueFd& pipe, std::string& text) {
    if (polled.revents == 0) return;
    std::array<char, 65536> buffer{};
    const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
    if (count > 0) {
      text.append(buffer.data(), count);
    } else {
      pipe.reset();
    }
  };
  drain(watched[0], out_, outcome_.out);
  drain(watched[1], err_, outcome_.err);
  return watched[0].revents != 0 || watched[1].revents != 0;
}

bool Process::wait_for_output(const std::string& text) {
  while (outcome_.out.find(text) == std::string::npos && outcome_.err.find(text) == std::string::npos) {
    if (!read_more(60'000)) return false;
  }
  return true;
}

Outcome Process::finish() {
  while (read_more(-1)) {
  }
  int status = 0;
  must(waitpid(std::exchange(pid_, -1), &status, 0), "wait for a program");
  while (read_more(0)) {
  }
  outcome_.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return outcome_;
}

bool have_program(const std::string& program) {
  return std::ranges::any_of(split(kTestPath, ':'), [&](std::string_view folder) {
    return access(join_path(folder, program).c_str(), X_OK) == 0;
  });
}

}  // namespace policyc::test
