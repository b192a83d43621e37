#include "runtime/oci/keeper.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/engines/launcher.h"
#include "runtime/engines/signals.h"
#include "runtime/oci/bundle.h"
#include "runtime/oci/guest.h"
#include "runtime/oci/user_namespace.h"
#include "runtime/sandbox/descriptors.h"
#include "runtime/sandbox/holds.h"
#include "runtime/sandbox/namespaces.h"

namespace policyc {
namespace {

/// The keeper's ends of the link and of the two pipes.
struct KeeperFiles {
  UniqueFd link;
  UniqueFd own_words;
  UniqueFd runtime_words;
};

/// Under runc the command joins the cgroups, so that the runtime's threads do not count. gVisor is itself the workload.
std::vector<int> cgroups_for_init(const ContainerOrder& order) {
  std::vector<int> files;
  if (order.runtime.has_own_kernel) return files;
  for (const UniqueFd& file : order.limits.members_files()) files.push_back(file.get());
  return files;
}

/// Makes each of `files` the descriptor of its index, and has the exec close all others.
void arrange_descriptors(std::vector<int> files) {
  const int count = static_cast<int>(files.size());
  for (int& file : files) file = must(fcntl(file, F_DUPFD_CLOEXEC, count), "pass on a descriptor");
  for (int i = 0; i < count; ++i) must(dup2(files[i], i), "pass on a descriptor");
  must(syscall(SYS_close_range, count, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
}

/// With directfs, gVisor's kernel changes files from a mount namespace of its own, where the host lets it rename and
/// remove our mount points. Only a runsc that says it has no such flag goes without it.
std::optional<std::string> flag_against_directfs(const std::string& program) {
  constexpr const char* kFlag = "--directfs=false";
  auto [answer, question] = make_pipe();
  const pid_t child = must(fork(), "ask runsc for its flags");
  if (child == 0) {
    dup2(question.get(), STDERR_FILENO);
    std::array<char*, 1> no_variables{};
    execle(program.c_str(), program.c_str(), kFlag, "--version", nullptr, no_variables.data());
    _exit(127);
  }
  question.reset();
  const Result<std::string> said = read_all(answer.get(), 1 << 20);
  answer.reset();
  waitpid(child, nullptr, 0);
  if (said && said->starts_with("flag provided but not defined: -directfs\n")) return std::nullopt;
  return kFlag;
}

[[noreturn]] void become_oci_runtime(const ContainerOrder& order, KeeperFiles& files) {
  const OciRuntime& runtime = order.runtime;
  if (runtime.has_own_kernel && !order.limits.take_on()) fail_to("take on the limits");
  // In a less privileged namespace the kernel locks the mounts: none can be taken off or made writable.
  become_in_new_namespace(0, 0);
  must(unshare(CLONE_NEWNS), "create a mount namespace");
  must(chdir(kOciBundle), "enter the bundle");
  raise_descriptor_limit();

  std::vector<int> passed = {STDIN_FILENO, files.runtime_words.get(), files.runtime_words.get()};
  passed.resize(std::max(3, runtime.link_fd + 1));
  passed[runtime.link_fd] = files.link.get();
  std::ranges::copy(cgroups_for_init(order), std::back_inserter(passed));
  std::vector<std::string> words = {order.program, cat("--root=", kOciBundle, "/state")};
  for (const std::string_view flag : split(runtime.flags, ' ')) words.emplace_back(flag);
  if (runtime.has_own_kernel) {
    if (std::optional<std::string> flag = flag_against_directfs(order.program)) words.push_back(std::move(*flag));
  }
  words.insert(words.end(), {"run", cat("--bundle=", kOciBundle)});
  if (passed.size() > 3) words.push_back(cat("--preserve-fds=", passed.size() - 3));
  words.emplace_back("policyc");
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  files.own_words.reset(fcntl(files.own_words.get(), F_DUPFD_CLOEXEC, static_cast<int>(passed.size())));
  arrange_descriptors(std::move(passed));
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::array<char*, 1> no_variables{};
  execve(order.program.c_str(), argv.data(), no_variables.data());
  fail_to(cat("start ", printable(order.program)));
}

/// The plan's holds, and the hidden paths that are in sight: a mask falls off when the host replaces its file, and an
/// absent path has none.
std::vector<Hold> paths_to_watch(const ContainerOrder& order) {
  const MountPlan& plan = order.job.plan.mounts;
  const FilePolicy& policy = order.job.policy.files;
  std::vector<Hold> watched = plan.holds;
  for (const std::string& path : policy.read_boundaries()) {
    const auto holds_it = [&](const std::string& root) { return is_within(path, root); };
    if (!order.root.shows(path) || std::ranges::any_of(plan.writable, holds_it)) continue;
    const Result<FileType> type = disk().type_of(path);
    if (!policy.read(path).allowed() && policy.read(parent_of(path)).allowed() && (!type || *type != FileType::kLink))
      watched.push_back({path});
  }
  return watched;
}

void keep_container(const ContainerOrder& order, const IdMaps& ids, KeeperFiles& files) {
  constexpr int kLookMs = 100;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setsid();
  const UniqueFd nothing(must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
  build_oci_bundle(order.job, order.runtime, order.root, ids,
                   oci_guest_arguments(order.runtime, cgroups_for_init(order).size(), order.limits.thread_ceiling()));
  const std::vector<Hold> watched_paths = paths_to_watch(order);
  const HoldWatch holds(watched_paths);
  const UniqueFd children = watch_children();
  const pid_t runtime = must(fork(), "start the runtime");
  if (runtime == 0) become_oci_runtime(order, files);
  files.link.reset();

  std::array<pollfd, 3> watched{{{children.get(), POLLIN, 0}, {holds.fd(), POLLPRI, 0}, {files.own_words.get(), 0, 0}}};
  const auto& [on_child, on_mounts, on_launcher_gone] = watched;
  while (on_launcher_gone.revents == 0) {
    if (poll(watched.data(), watched.size(), kLookMs) < 0 && errno != EINTR) fail_to("wait for the runtime");
    if (const std::optional<std::string> loss = holds.loss(on_mounts.revents != 0)) {
      kill(-1, SIGKILL);
      throw Error(cat("ended the command: ", *loss));
    }
    if (on_child.revents != 0) next_signal(children);
    for (pid_t child = 0; (child = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0;) {
      if (child == runtime) return;
    }
  }
}

std::string words_left_in(const UniqueFd& pipe) {
  std::array<char, 2048> text{};
  pollfd ready{pipe.get(), POLLIN, 0};
  const ssize_t size = poll(&ready, 1, 0) > 0 ? read(pipe.get(), text.data(), text.size()) : 0;
  std::vector<std::string> lines;
  for (const std::string_view line : split({text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))}, '\n'))
    lines.push_back(printable(line));
  return join(lines, "\n  ");
}

}  // namespace

ContainerKeeper::ContainerKeeper(const ContainerOrder& order) : program_(order.runtime.program) {
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make the link");
  link_.reset(ends[0]);
  KeeperFiles files{UniqueFd(ends[1])};
  std::tie(own_words_, files.own_words) = make_pipe();
  std::tie(runtime_words_, files.runtime_words) = make_pipe();
  Namespaces namespaces;
  try {
    pid_ = namespaces.fork_inside([&] {
      for (UniqueFd* launchers : {&link_, &own_words_, &runtime_words_}) launchers->reset();
      try {
        keep_container(order, namespaces.ids(), files);
      } catch (const std::exception& error) {
        write_all(files.own_words.get(), error.what());
      }
      _exit(0);
    });
  } catch (const Error& error) {
    refuse_to_run(error.what());
  }
  ended_ = UniqueFd(syscall(SYS_pidfd_open, pid_, 0));
}

ContainerKeeper::~ContainerKeeper() { end(); }

void ContainerKeeper::end() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, -1), nullptr, 0);
}

std::string ContainerKeeper::last_words() {
  constexpr int kPatienceMs = 2000;  // A runtime closes the link first, and says why afterwards.
  pollfd gone{ended_.get(), POLLIN, 0};
  poll(&gone, 1, kPatienceMs);
  end();
  if (std::string own = words_left_in(own_words_); !own.empty()) return own;
  const std::string said = words_left_in(runtime_words_);
  return said.empty() ? "" : cat(program_, " failed: ", said);
}

}  // namespace policyc
