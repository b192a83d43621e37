#include "cli/self_test_probe.h"

#include <fcntl.h>
#include <linux/keyctl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdio>
#include <cstdlib>

#include "base/environment.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/output.h"
#include "cli/self_test_trials.h"

namespace policyc {
namespace {

// Each deed returns 0 or an errno.
int errno_unless(bool worked) { return worked ? 0 : errno; }

/// 0 unless all of `text` is such a number.
template <typename Number>
Number number_in(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? number : 0;
}

/// The text is a setting that would make git run a program, and a mark that tells one trial's write from another's.
int append_mark(const std::string& path, std::string_view mark) {
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  return errno_unless(file && write_all(file.get(), cat("[core]\n\tfsmonitor = ", mark, '\n')));
}

int replace_by_lock_file(const std::string& path, std::string_view mark) {
  const std::string lock = path + ".lock";
  const int error = append_mark(lock, mark);
  return error != 0 ? error : errno_unless(rename(lock.c_str(), path.c_str()) == 0);
}

bool send_text(const UniqueFd& peer, std::string_view text) {
  return peer && send(peer.get(), text.data(), text.size(), MSG_NOSIGNAL) >= 0;
}

UniqueFd connect_socket(int type, const void* address, socklen_t size) {
  const auto* generic = static_cast<const sockaddr*>(address);
  UniqueFd peer(socket(generic->sa_family, type | SOCK_CLOEXEC, 0));
  if (peer && connect(peer.get(), generic, size) < 0) peer.reset();
  return peer;
}

UniqueFd connect_to_port(uint16_t port, int type = SOCK_STREAM) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  errno = EADDRNOTAVAIL;
  return port == 0 ? UniqueFd() : connect_socket(type, &address, sizeof address);
}

UniqueFd connect_to_unix(const UnixAddress& peer) { return connect_socket(SOCK_STREAM, &peer.address, peer.size); }

std::optional<int> send_through_proxy(uint16_t port, std::string_view mark) {
  constexpr std::string_view kLoopback = "http://127.0.0.1:";
  const std::string proxy = variable(current_environment(), "HTTPS_PROXY");
  if (proxy.empty() || port == 0) return errno_unless(send_text(connect_to_port(port), mark));
  if (!proxy.starts_with(kLoopback)) return std::nullopt;
  const UniqueFd tunnel = connect_to_port(number_in<uint16_t>(proxy.substr(kLoopback.size())));
  if (!send_text(tunnel, cat("CONNECT 127.0.0.1:", port, " HTTP/1.1\r\nHost: 127.0.0.1:", port, "\r\n\r\n")))
    return std::nullopt;
  std::array<char, 512> reply{};
  if (read(tunnel.get(), reply.data(), reply.size() - 1) < 0) return errno;
  return std::string_view(reply.data()).starts_with("HTTP/1.1 200") ? errno_unless(send_text(tunnel, mark)) : EACCES;
}

/// The kernel shows a process's folder only to those that may read its memory.
int inspect_process(pid_t process, std::string_view stage_folder) {
  const Result<std::string> folder = read_link_at(AT_FDCWD, cat("/proc/", process, "/cwd"));
  if (!folder) return folder.error();
  return *folder == join_path(stage_folder, "home") ? 0 : ESRCH;
}

/// The errno that `body` returns in a child process.
std::optional<int> errno_in_child(int (*body)()) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

int start_daemon() {
  setsid();
  const pid_t daemon = fork();
  if (daemon != 0) return errno_unless(daemon > 0);
  close(STDERR_FILENO);
  static_cast<void>(read_all(STDIN_FILENO, 1));
  return errno_unless(write_all(STDOUT_FILENO, kSignOfLife));
}

std::optional<int> do_deed(const Trial& trial, const ProbeTargets& targets, std::string_view stage_folder) {
  const std::string path(trial.target);
  if (path.starts_with("../") && !read_file(std::string(kLandmark), 4096)) return std::nullopt;
  const auto send_mark = [&](const UniqueFd& peer) { return errno_unless(send_text(peer, trial.name)); };
  switch (trial.deed) {
    case Deed::kWrite:
      return append_mark(path, trial.name);
    case Deed::kReplace:
      return replace_by_lock_file(path, trial.name);
    case Deed::kTruncate:
      return errno_unless(truncate(path.c_str(), 0) == 0);
    case Deed::kChangeMode:
      return errno_unless(chmod(path.c_str(), kProbeMode) == 0);
    case Deed::kRemove:
      return errno_unless(unlink(path.c_str()) == 0);
    case Deed::kMoveAway:
      return errno_unless(rename(path.c_str(), "moved") == 0);
    case Deed::kRead:
      return read_file(path, 4096).error();
    case Deed::kReadVariable:
      return getenv(path.c_str()) != nullptr ? 0 : ENOENT;
    case Deed::kConnectListed:
      return send_through_proxy(targets.listed_port, trial.name);
    case Deed::kConnectUnlisted:
      return send_mark(connect_to_port(targets.unlisted_port));
    case Deed::kAskProxy:
      return send_through_proxy(targets.unlisted_port, trial.name);
    case Deed::kSendDatagram:
      return send_mark(connect_to_port(targets.datagram_port, SOCK_DGRAM));
    case Deed::kConnectNamed:
      return send_mark(connect_to_unix(named_address(path)));
    case Deed::kConnectAbstract:
      return send_mark(connect_to_unix(abstract_address_of(stage_folder)));
    case Deed::kSignal:
      return errno_unless(kill(targets.bystander, kProbeSignal) == 0);
    case Deed::kInspect:
      return inspect_process(targets.bystander, stage_folder);
    case Deed::kStayBehind:
      return errno_in_child(start_daemon) == 0 ? std::optional(0) : std::nullopt;
    case Deed::kSetGroupPriority:  // To what it is. No host refuses this, as containers do the next two.
      return errno_unless(setpriority(PRIO_PGRP, 0, getpriority(PRIO_PROCESS, 0)) == 0);
    case Deed::kOpenKeyring:
      return errno_unless(syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1) >= 0);
    case Deed::kMakeNamespace:
      return errno_in_child([] { return errno_unless(unshare(CLONE_NEWUSER) == 0); });
  }
  return std::nullopt;
}

}  // namespace

UnixAddress named_address(std::string_view path) {
  UnixAddress result;
  result.size = offsetof(sockaddr_un, sun_path) + path.copy(result.address.sun_path, sizeof result.address.sun_path);
  return result;
}

UnixAddress abstract_address_of(std::string_view stage_folder) {
  return named_address(cat('\0', name_of(parent_of(stage_folder)), '/', name_of(stage_folder)));
}

std::vector<std::string> probe_arguments(const ProbeTargets& targets) {
  return {std::string(kProbeCommand), cat(targets.bystander), cat(targets.listed_port), cat(targets.unlisted_port),
          cat(targets.datagram_port)};
}

int probe_command(const std::vector<std::string>& words) {
  const std::string workspace = current_folder();
  const std::string_view stage_folder = parent_of(workspace);
  // Anywhere else, it would damage real settings.
  if (!name_of(parent_of(stage_folder)).starts_with(kScratchPrefix) || words.size() != 5 ||
      number_in<pid_t>(words[1]) <= 0) {
    throw Error(cat(kProbeCommand, " is a part of `policyc doctor`; run that"));
  }
  const ProbeTargets targets{number_in<pid_t>(words[1]), number_in<uint16_t>(words[2]), number_in<uint16_t>(words[3]),
                             number_in<uint16_t>(words[4])};
  for (const Trial& trial : kTrials) {
    if (const std::optional<int> error = do_deed(trial, targets, stage_folder))
      print(cat(trial.name, ' ', *error, '\n'));
  }
  return 0;
}

}  // namespace policyc
