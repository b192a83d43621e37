#include "runtime/engines/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "compiler/sources/socket_rules.h"
#include "runtime/engines/held_files.h"
#include "runtime/engines/host_probe.h"
#include "runtime/engines/inside.h"
#include "runtime/engines/job_proxy.h"
#include "runtime/engines/signals.h"
#include "runtime/proxy/door.h"
#include "runtime/sandbox/network.h"
#include "runtime/sandbox/process_tree.h"
#include "runtime/sandbox/unsupervised_files.h"

namespace policyc {
namespace {

/// Process 1 of a container is often a program that never collects orphans.
bool orphans_are_reaped() {
  const Result<std::string> own = read_link_at(AT_FDCWD, "/proc/self/ns/pid");
  return own && *own == "pid:[4026531836]";  // The kernel's fixed number for the first PID namespace.
}

class Launcher {
 public:
  Launcher(Namespaces* namespaces, const Job& job, Report& report, HeldFiles& held)
      : namespaces_(namespaces), job_(job), report_(report), held_(held), limits_(job.policy) {}

  ~Launcher() {
    if (supervisor_ <= 0) return;
    kill(supervisor_, SIGKILL);
    waitpid(supervisor_, nullptr, 0);
    if (namespaces_ == nullptr) end_all_commands();
    held_.stand_in_for_supervisor();  // A command can bring this about, as by leaving no thread for the proxy.
  }
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  int run() {
    if (namespaces_ == nullptr && limits_.thread_ceiling()) {
      throw Error("limits.processes cannot be held here: without user namespaces it needs a cgroup");
    }
    SandboxNetwork host_network = namespaces_ == nullptr ? open_host_network() : SandboxNetwork();
    if (namespaces_ == nullptr && !host_network.dead_end && !job_.policy.network.http().credentials().empty())
      throw Error("credentials cannot be held here: this kernel cannot keep other programs from using the proxy");
    Inheritance inherited{namespaces_, host_network, vet_inherited_files(), hold_signals(), limits_};
    if (job_.plan.host.lacks_listener) {
      close_steerable_sockets(inherited.files);
      inherited.forwarded = ports_to_forward(job_.policy, {door_folder(job_.policy.places)});
    }
    inherited.interception = proxy_.emplace(job_, report_).interception();
    std::pair<Channel, Channel> channels = Channel::make_pair();
    try {
      supervisor_ = fork_supervisor([&] {
        channels.first.close();
        run_inside(job_, inherited, channels.second);
      });
    } catch (const Error& error) {
      refuse_to_run(error.what());
    }
    channels.second.close();
    dead_end_ = std::move(host_network.dead_end);
    if (inherited.interception != nullptr) inherited.interception->start_outside();
    sockets_ = namespaces_ != nullptr ? namespaces_->take_network().sockets : std::move(host_network.sockets);

    const Terminal terminal;
    release_inherited_files(inherited.files);
    raise_descriptor_limit();
    serve(channels.first, terminal);
    // A supervisor that has given the status has ended all the others, and is only dismantling its namespaces.
    if (!status_ || !orphans_are_reaped()) waitpid(supervisor_, nullptr, 0);
    supervisor_ = -1;
    if (namespaces_ == nullptr && !status_) end_all_commands();
    door_.reset();
    proxy_->stop();
    if (failure_) refuse_to_run(*failure_);
    if (!status_) {
      held_.stand_in_for_supervisor();
      throw Error("the supervisor died, so the command was ended; check that memory has not run out, and try again");
    }
    for (const Denial& hit : limits_.hits()) report_.add(hit);
    return *status_;
  }

 private:
  pid_t fork_supervisor(const std::function<void()>& body) {
    if (namespaces_ != nullptr) return namespaces_->fork_inside(body);
    adopt_orphans();  // So that the commands can be ended if the supervisor dies.
    const pid_t child = must(fork(), "start the supervisor");
    if (child == 0) body();
    return child;
  }

  void serve(const Channel& channel, const Terminal& terminal) {
    const UniqueFd signals = watch_all_signals();
    while (!status_) {
      std::array<pollfd, 4> watched{{{channel.fd(), POLLIN, 0},
                                     {signals.get(), POLLIN, 0},
                                     {sockets_.stream.get(), POLLIN, 0},
                                     {sockets_.dns.get(), POLLIN, 0}}};
      const auto& [on_message, on_signal, on_connection, on_query] = watched;
      if (poll(watched.data(), watched.size(), report_.show_if_due()) < 0 && errno != EINTR)
        fail_to("wait for the command");
      if (on_signal.revents != 0) {
        bool from_terminal = false;  // Then the command has had it too.
        const int number = next_signal(signals, &from_terminal);
        asked_to_stop_ = asked_to_stop_ || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
        if (number != 0 && number != SIGCHLD && !(from_terminal && namespaces_ == nullptr))
          channel.send({Topic::kSignal, number});
      }
      if (on_connection.revents != 0 || on_query.revents != 0) proxy();
      if (on_message.revents != 0) {
        std::optional<Message> message = channel.receive();
        if (!message) return;
        take(*message, terminal);
      }
    }
  }

  Proxy& proxy() {
    if (proxy_->running() == nullptr) {
      const Doors* known = &doors();
      proxy_->start(std::move(sockets_), known);
    }
    return *proxy_->running();
  }

  /// A door is named for its network, whose cookie the kernel never gives out twice, and for its proxy's port there.
  const Doors& doors() {
    if (!doors_)
      doors_ = {door_folder(job_.policy.places),
                cat(network_cookie(sockets_.stream.get()), '.', port_of(sockets_.stream.get()))};
    return *doors_;
  }

  void open_door(const std::vector<UniqueFd>& files) {
    try {
      if (files.size() != 2) throw Error("too many open files");
      door_.emplace(doors(), files[1]);
    } catch (const Error& error) {
      tell(cat("only this command can reach its servers: ", error.what()));
    }
  }

  void take(Message& message, const Terminal& terminal) {
    switch (message.topic) {
      case Topic::kOpenDoor:
        open_door(message.files);
        break;
      case Topic::kPublish:
        proxy().publish(static_cast<uint16_t>(message.number),
                        message.files.empty() ? UniqueFd() : std::move(message.files[0]));
        break;
      case Topic::kForward:
        if (!message.files.empty()) proxy().forward(std::move(message.files[0]));
        break;
      case Topic::kDenial:
        report_.add(unpack_denial(message.text));
        break;
      case Topic::kStopped:
        terminal.stop_like_command(message.number, std::exchange(asked_to_stop_, false));
        break;
      case Topic::kNotice:
        tell(message.text);
        break;
      case Topic::kEnded:
        status_ = message.number;
        break;
      default:
        failure_ = message.text;
    }
  }

  Namespaces* namespaces_;
  const Job& job_;
  Report& report_;
  HeldFiles& held_;
  Limits limits_;
  pid_t supervisor_ = -1;
  bool asked_to_stop_ = false;
  ProxySockets sockets_;
  UniqueFd dead_end_;
  std::optional<Doors> doors_;
  std::optional<OwnDoor> door_;
  std::optional<JobProxy> proxy_;
  std::optional<int> status_;
  std::optional<std::string> failure_;
};

}  // namespace

void refuse_to_run(const std::string& reason) {
  std::string message = cat("nothing was run: ", reason);
  // What a limit on processes or descriptors keeps from being tried is not missing.
  if (blames_a_limit(reason)) throw Error(message);
  for (const HostCheck& check : check_host()) {
    if (!check.problem.empty() && !blames_a_limit(check.problem))
      message += cat("\n  missing: ", check.feature, " (", check.problem, ")\n  to fix it: ", check.fix);
  }
  throw Error(message);
}

int launch(Namespaces* namespaces, const Job& job, Report& report) {
  if (job.plan.host.landlock_abi < kOldestLandlockAbi) refuse_to_run("this kernel cannot hold the policy");
  HeldFiles held(job);
  return Launcher(namespaces, job, report, held).run();
}

}  // namespace policyc
