#include "runtime/engines/inside.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "compiler/policy/limits.h"
#include "compiler/targets/devices.h"
#include "runtime/engines/interception.h"
#include "runtime/engines/signals.h"
#include "runtime/sandbox/devices.h"
#include "runtime/sandbox/holds.h"
#include "runtime/sandbox/limits_watch.h"
#include "runtime/sandbox/mounts.h"
#include "runtime/sandbox/network.h"
#include "runtime/sandbox/process_tree.h"
#include "runtime/sandbox/stragglers.h"
#include "runtime/sandbox/unsupervised_files.h"
#include "runtime/supervisor/supervisor.h"
#include "runtime/supervisor/workers.h"

namespace policyc {
namespace {

/// Wipes this process's copy of policyc's arguments and unfiltered environment. It also keeps `pkill -f` from taking
/// the supervisor for the command, inside or out.
void become_anonymous() {
  constexpr std::string_view kName = "sandbox-init";
  char* const begin = program_invocation_name;
  char* end = begin + std::strlen(begin);
  for (char** entry = environ; *entry != nullptr; ++entry) end = *entry + std::strlen(*entry);
  std::fill(begin, end, '\0');
  kName.copy(begin, std::min<size_t>(kName.size(), end - begin));
  prctl(PR_SET_NAME, kName.data());
}

void enter_working_folder(const Job& job) {
  if (chdir(job.working_folder.c_str()) == 0) return;
  const int error = errno;
  const Verdict verdict = job.policy.files.read(job.working_folder);
  if (verdict.allowed()) fail_to(cat("enter ", job.working_folder), error);
  throw Error(cat("the current folder is hidden by ", verdict.rule, " (", verdict.source, ')'));
}

bool keeps_root_powers(const Inheritance& inherited) {
  return inherited.namespaces != nullptr ? inherited.namespaces->ids().keeps_root_powers() : geteuid() == 0;
}

void grant_inherited_files(const LandlockDomain& domain, const std::vector<InheritedFile>& files, Guard& guard) {
  for (const InheritedFile& file : files) {
    if (domain.grant(file.fd, file.access) && (file.access & landlock::kWriteFile) != 0)
      guard.note_granted_file(file.fd);
  }
}

/// The command's domain must be nested in the supervisor's, or the supervisor could not read the command's memory.
void confine_supervisor(const Plan& plan, const Inheritance& inherited, Guard& guard) {
  const bool is_root = keeps_root_powers(inherited);
  const LandlockDomain domain(plan.landlock.supervisor);
  grant_inherited_files(domain, inherited.files, guard);
  bound_capabilities(command_capabilities(is_root));
  forbid_new_privileges();
  if (!keep_only(supervisor_capabilities(is_root)) || !domain.enter()) fail_to("confine the supervisor");
  must(prctl(PR_SET_DUMPABLE, 0), "shield the supervisor");
}

Spawned start_command(const Job& job, const Inheritance& inherited, uint16_t proxy_port, Guard& guard) {
  const LandlockDomain domain(job.plan.landlock.command, [&guard](const LandlockGrant& grant, int fd) {
    if ((grant.access & landlock::kMakeReg) != 0) guard.note_granted_folder(grant.path, fd);
    if ((grant.access & landlock::kReadFile) != 0 && guard.shares_host()) guard.note_readable(grant.path, fd);
  });
  grant_inherited_files(domain, inherited.files, guard);
  Environment environment = command_environment(job, proxy_port);
  if (inherited.interception != nullptr) inherited.interception->start_inside(environment);
  // Without namespaces, a SIGKILL for the whole process group must leave this process alive, to end those that have
  // left the group. So it leaves before there are any. A group outside this PID namespace has no id to return to.
  const pid_t group = inherited.namespaces == nullptr ? getpgid(0) : 0;
  if (group > 0) setpgid(0, 0);
  return spawn_confined(job.argv, environment, inherited.signals,
                        {command_capabilities(keeps_root_powers(inherited)), domain, job.plan.seccomp.program(),
                         inherited.limits, !job.plan.host.lacks_listener, group});
}

/// Sends `message`, and waits until the launcher has acted on it.
void ask_launcher(const Channel& launcher, Message message) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) < 0) return;
  const UniqueFd done(ends[0]);
  message.files.emplace(message.files.begin(), ends[1]);
  launcher.send(message);
  message.files.clear();
  for (char byte = 0; read(done.get(), &byte, 1) < 0 && errno == EINTR;) {
  }
}

ServerRequests server_requests(const Channel& launcher) {
  const auto open_door = [&launcher](UniqueFd door) {
    Message message{Topic::kOpenDoor};
    if (door) message.files.push_back(std::move(door));
    ask_launcher(launcher, std::move(message));
  };
  return {open_door, [&launcher](uint16_t port) { ask_launcher(launcher, {Topic::kPublish, port}); }};
}

/// A signal to the whole process group has reached the command already, and this process too.
void pass_on_signal(int number, pid_t command) {
  if (!take_signal_from_outside(number) || getpgid(command) != getpgid(0)) kill(command, number);
}

/// Reaps whatever has ended. Returns the command's wait status once it has.
std::optional<int> reap(pid_t command, const Channel& launcher) {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
    if (child != command) continue;
    if (!WIFSTOPPED(status)) return status;
    launcher.offer({Topic::kStopped, WSTOPSIG(status)});
  }
  return std::nullopt;
}

/// Of two timeouts for `poll`, the first of which may be -1 for never.
int sooner(int patience, int due) { return patience < 0 ? due : std::min(patience, due); }

/// Never waits for the launcher, which a command can stop or hold up at the terminal, as this thread keeps the time.
/// Goes on while what the command left running has time to finish.
int watch_over(const Spawned& command, std::optional<PortWatch>& ports, LimitsWatch& limits, const HoldWatch& holds,
               Stragglers& stragglers, const Channel& launcher) {
  const UniqueFd children = watch_children();
  std::array<pollfd, 4> watched{
      {{children.get(), POLLIN, 0}, {launcher.fd(), POLLIN, 0}, {-1, POLLIN, 0}, {holds.fd(), POLLPRI, 0}}};
  auto& [on_child, on_message, on_visitor, on_mounts] = watched;
  std::optional<int> status;
  for (int patience = limits.tick();;) {
    if (ports) {
      patience = sooner(patience, ports->tick());
      on_visitor.fd = ports->door();
    }
    if (poll(watched.data(), watched.size(), patience) < 0 && errno != EINTR) fail_to("wait for the command");
    if (const std::optional<std::string> loss = holds.loss(on_mounts.revents != 0)) {
      end_all_commands();
      launcher.send({Topic::kNotice, 0, cat("ended the command: ", *loss)});
      return W_EXITCODE(125, 0);
    }
    patience = limits.tick();
    if (ports && on_visitor.revents != 0) ports->answer_visitor();
    if (on_message.revents != 0) {
      const std::optional<Message> message = launcher.receive();
      if (!message) throw Error("the launcher has gone");
      stragglers.note_signal(message->number);
      if (!status) pass_on_signal(message->number, command.pid);  // Once reaped, its id may be another's.
    }
    if (on_child.revents != 0) {
      next_signal(children);
      if (!status) status = reap(command.pid, launcher);
    }
    if (!status) continue;
    if (limits.has_timed_out()) {
      if (!reap_ended_children() || limits.has_killed()) return W_EXITCODE(LimitsWatch::kTimedOutStatus, 0);
    } else if (const std::optional<int> due = stragglers.tick(*status)) {
      patience = sooner(patience, *due);
    } else {
      return *status;
    }
  }
}

[[noreturn]] void finish(const Channel& launcher, int wait_status) {
  end_all_commands();
  close(STDERR_FILENO);
  launcher.send({Topic::kEnded, wait_status});
  _exit(0);
}

[[noreturn]] void give_up(const Channel& launcher, Topic topic, const std::exception& error) {
  end_all_commands();
  launcher.send({topic, 0, error.what()});
  _exit(1);
}

SandboxNetwork enter_namespaces(const Job& job, Namespaces& namespaces) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  apply_mounts(job.plan.mounts, namespaces.ids(), lower_devices(job.policy.files));
  if (const auto& memory = job.policy.settings.limits.memory) bound_shared_memory(parse_memory(memory->text).value());
  return namespaces.take_network();
}

[[noreturn]] void supervise(const Job& job, const Inheritance& inherited, const Channel& launcher, bool& has_started) {
  become_anonymous();
  // Landlock forbids mounting, so this comes first. Without namespaces, this process must outlive the launcher to end
  // the commands, which it does when the channel closes.
  if (inherited.namespaces == nullptr) adopt_orphans();
  const bool is_unsupervised = job.plan.host.lacks_listener;
  ReopenedFiles reopened(is_unsupervised ? inherited.files : std::vector<InheritedFile>());
  SandboxNetwork network = inherited.namespaces != nullptr ? enter_namespaces(job, *inherited.namespaces)
                                                           : std::move(inherited.host_network);
  network.sockets = {};  // They are the launcher's to serve.
  reopened.put_in_place();
  std::optional<PortWatch> ports;
  if (is_unsupervised) ports.emplace(job.policy, inherited.forwarded, network.proxy_port, launcher);
  if (inherited.namespaces != nullptr) inherited.namespaces->leave_mask_owner_behind();
  const DenialSink report = [&](const Denial& denial) { launcher.send({Topic::kDenial, 0, pack(denial)}); };
  Guard guard(job.policy, job.plan, report);
  confine_supervisor(job.plan, inherited, guard);
  enter_working_folder(job);
  LimitsWatch limits(job.policy.settings.limits, inherited.limits.thread_ceiling());
  const HoldWatch holds(job.plan.mounts.holds);
  const Spawned command = start_command(job, inherited, network.proxy_port, guard);
  if (command.exec_error != 0) {
    launcher.send(
        {Topic::kNotice, 0, cat("cannot run ", in_quotes(job.argv.front()), ": ", describe_errno(command.exec_error))});
    finish(launcher, W_EXITCODE(command.exec_error == ENOENT ? 127 : 126, 0));
  }
  has_started = true;
  if (inherited.namespaces == nullptr) setpgid(0, 0);  // If `start_command` could not.
  release_inherited_files(inherited.files);
  raise_descriptor_limit();

  std::optional<Supervisor> supervisor;
  if (command.listener) supervisor.emplace(guard, network, server_requests(launcher));
  Stragglers stragglers;
  int status = 0;
  try {
    if (supervisor) {  // By its first call, the command may have used up the limit on processes.
      limits.note_workers();
      start_workers(command.listener.get(), [&supervisor](const Call& call) { return supervisor->handle(call); });
    }
    status = watch_over(command, ports, limits, holds, stragglers, launcher);
  } catch (const std::exception& error) {
    // Unwinding would take the listener and the guard from under the workers, whose death would spare the commands.
    give_up(launcher, Topic::kNotice, error);
  }
  end_all_commands();  // Before anything that waits for the launcher.
  reopened.hand_back_offsets();
  for (const Denial& hit : limits.hits()) report(hit);
  if (!stragglers.notice().empty()) launcher.send({Topic::kNotice, 0, stragglers.notice()});
  for (std::string& notice : guard.conclude()) launcher.send({Topic::kNotice, 0, std::move(notice)});
  finish(launcher, status);
}

}  // namespace

void run_inside(const Job& job, const Inheritance& inherited, const Channel& launcher) {
  bool has_started = false;
  try {
    supervise(job, inherited, launcher, has_started);
  } catch (const std::exception& error) {
    give_up(launcher, has_started ? Topic::kNotice : Topic::kFailed, error);
  }
}

}  // namespace policyc
