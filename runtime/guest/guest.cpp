#include "runtime/guest/guest.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <chrono>
#include <ctime>
#include <optional>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/policy.h"
#include "runtime/engines/signals.h"
#include "runtime/guest/guest_command.h"
#include "runtime/guest/guest_relay.h"
#include "runtime/sandbox/descriptors.h"
#include "runtime/sandbox/limits_watch.h"
#include "runtime/sandbox/process_tree.h"
#include "runtime/sandbox/stragglers.h"

namespace policyc {
namespace {

constexpr std::chrono::seconds kGuestDrainTime(2);

/// A virtio port reads as ended until the kernel has heard that the host is there.
UniqueFd once_connected(UniqueFd wire) {
  const timespec pause{0, 2'000'000};
  pollfd watched{wire.get(), POLLOUT, 0};
  for (int i = 0; i < 2500 && poll(&watched, 1, 0) == 1 && (watched.revents & POLLHUP) != 0; ++i)
    nanosleep(&pause, nullptr);
  return wire;
}

/// gVisor lets the command open init's descriptors through /proc, a socket excepted.
void let_go_of_console() {
  const UniqueFd nothing(must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
  for (int fd = 0; fd < 3; ++fd) must(dup2(nothing.get(), fd), "close init's streams");
}

void write_trust_files(const GuestJob& job) {
  if (job.trust_files.empty()) return;
  make_folders(job.trust_folder, 0755);
  for (const auto& [name, content] : job.trust_files)
    write_file_atomically(join_path(job.trust_folder, name), content, 0444);
}

class GuestInit {
 public:
  GuestInit(GuestHooks& hooks, Link& link) : hooks_(hooks), link_(link) {}

  void run() {
    link_.send(FrameKind::kHello, kLinkVersion);
    while (!job_) step(-1);
    umask(022);
    hooks_.before(job_->extra);
    let_go_of_console();
    write_trust_files(*job_);
    relay_.emplace(link_, job_->forwarded_ports);
    const int status = run_command(*job_);
    link_.send(FrameKind::kEnded, status);
    drain();
    link_.send(FrameKind::kDone, 0, hooks_.after(status));
  }

 private:
  int run_command(const GuestJob& job) {
    Policy policy;
    policy.settings.limits = {std::nullopt, job.memory, job.processes};
    const Limits limits(policy);
    LimitsWatch threads(policy.settings.limits, limits.thread_ceiling());
    GuestCommand& command = command_.emplace(job, limits, hooks_);
    raise_descriptor_limit();
    link_.send(FrameKind::kStarted);
    command.attach(link_);
    if (const int error = command.exec_error(); error != 0) {
      notify(cat("cannot run ", in_quotes(job.argv.front()), ": ", describe_errno(error)));
      status_ = W_EXITCODE(error == ENOENT ? 127 : 126, 0);
    }
    while (!status_) step(threads.tick());
    while (const std::optional<int> due = is_timed_out_ ? std::nullopt : stragglers_.tick(status_.value())) {
      threads.tick();
      step(*due);
    }
    // After a timeout the others use up their grace, which the host ends.
    while (is_timed_out_ && reap()) step(-1);
    if (!stragglers_.notice().empty()) notify(stragglers_.notice());
    end_all_commands();
    link_.exhaust_sources();
    for (const std::vector<Denial>& hits : {limits.hits(), threads.hits()}) {
      for (const Denial& hit : hits) link_.send(FrameKind::kLimit, 0, hit.target);
    }
    return status_.value();
  }

  void notify(std::string_view text) { link_.send(FrameKind::kNotice, 0, text.substr(0, Link::kMaxText)); }

  /// Output waits for its reader. What clients sent last gets a moment to leave.
  void drain() {
    const auto limit = std::chrono::steady_clock::now() + kGuestDrainTime;
    step(0);  // A client may still be in a listener's queue.
    while (link_.is_reading(Link::kFirstConnection) && std::chrono::steady_clock::now() < limit) step(50);
    while (link_.is_reading(STDOUT_FILENO, STDERR_FILENO) || link_.has_unsent()) step(-1);
  }

  /// False once no process is left.
  bool reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (command_ && child == command_->pid() && !status_) status_ = status;
    }
    return child == 0;
  }

  void step(int timeout_ms) {
    std::vector<pollfd> watched{{children_.get(), POLLIN, 0}};
    watched.push_back(command_ ? command_->keyboard_watch() : pollfd{-1, 0, 0});
    if (relay_) relay_->add_watches(watched);
    link_.turn(watched, timeout_ms);
    if (command_ && watched[1].revents != 0) command_->pass_keys();
    if (relay_) relay_->serve(&watched[2]);
    for (Frame frame; link_.receive(frame);) take(frame);
    if (!link_.is_open()) throw Error("the host has gone");
    if (watched[0].revents == 0) return;
    next_signal(children_);
    reap();
  }

  void take(Frame& frame) {
    if (frame.kind == FrameKind::kJob && !job_) {
      job_ = decode_job(frame.payload);
    } else if (!command_ || !relay_) {
      throw Error("the host spoke out of turn");
    } else if (frame.kind == FrameKind::kSignal) {
      const auto target = static_cast<SignalTarget>(frame.payload.at(0));
      is_timed_out_ = is_timed_out_ || target == SignalTarget::kAll;
      stragglers_.note_signal(static_cast<int>(frame.number));
      // Once the command is reaped, its id may be another's.
      if (!status_ || target != SignalTarget::kCommand) command_->signal(static_cast<int>(frame.number), target);
    } else if (frame.kind == FrameKind::kWindow) {
      command_->resize(frame.number);
    } else if (frame.kind == FrameKind::kOpen) {
      relay_->connect(frame.number, frame.payload);
    } else if (frame.kind == FrameKind::kName) {
      relay_->answer(std::move(frame.payload));
    }
  }

  GuestHooks& hooks_;
  Link& link_;
  const UniqueFd children_ = watch_children();
  std::optional<GuestJob> job_;
  std::optional<GuestRelay> relay_;
  std::optional<GuestCommand> command_;
  std::optional<int> status_;
  Stragglers stragglers_;
  bool is_timed_out_ = false;
};

/// Returns once the host has heard how it went, and has hung up.
bool serve_host(GuestHooks& hooks) {
  // The command may be the same user, and must not reach init's memory or descriptors.
  must(prctl(PR_SET_DUMPABLE, 0), "shield the guest's init");
  hold_signals();
  UniqueFd wire = hooks.open_link();
  reserve_standard_streams();
  Link link(once_connected(std::move(wire)), Link::End::kGuest);
  bool succeeded = true;
  try {
    GuestInit(hooks, link).run();
  } catch (const std::exception& error) {
    end_all_commands();
    link.send(FrameKind::kFailed, 0, std::string_view(error.what()).substr(0, Link::kMaxText));
    succeeded = false;
  }
  for (std::vector<pollfd> none; link.is_open();) {
    link.turn(none, -1);
    for (Frame frame; link.receive(frame);) {
      if (frame.kind == FrameKind::kOpen) link.accept(frame.number, {});
    }
  }
  return succeeded;
}

}  // namespace

void run_guest(GuestHooks& hooks) {
  bool succeeded = false;
  try {
    succeeded = serve_host(hooks);
  } catch (const std::exception& error) {
    tell(error.what());
  }
  hooks.leave();
  _exit(succeeded ? 0 : 1);
}

}  // namespace policyc
