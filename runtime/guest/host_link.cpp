#include "runtime/guest/host_link.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "compiler/policy/limits.h"
#include "runtime/engines/job_proxy.h"
#include "runtime/engines/port_watch.h"
#include "runtime/engines/signals.h"
#include "runtime/guest/host_relay.h"
#include "runtime/guest/host_streams.h"
#include "runtime/sandbox/descriptors.h"
#include "runtime/sandbox/ending_signals.h"
#include "runtime/sandbox/limits_watch.h"

namespace policyc {
namespace {

using LinkClock = std::chrono::steady_clock;

constexpr std::chrono::seconds kGuestTermGrace(2);
constexpr std::chrono::seconds kGuestKillPatience(10);
constexpr size_t kMaxGuestNotices = 16;
/// More than pipes and the link can hold when the last process has gone.
constexpr uint64_t kMaxTrailingBytes = 8 << 20;

bool is_stop_signal(int number) {
  return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/// As under nohup. A blocked signal arrives all the same.
bool is_ignored_by_caller(int number) {
  struct sigaction action {};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

/// policyc is going to end in the same way, so it must be a way to end.
int checked_wait_status(uint32_t claimed) {
  const int status = static_cast<int>(claimed & 0xffff);
  if (WIFEXITED(status)) return W_EXITCODE(WEXITSTATUS(status), 0);
  if (WTERMSIG(status) > SIGRTMAX || is_stop_signal(WTERMSIG(status)))
    throw Error("the link to the workload broke: a bad exit status");
  return WTERMSIG(status);
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(trim(line)));
  return join(lines, "\n  ");
}

/// One run of a guest, from its greeting to its last word.
class GuestWatch {
 public:
  GuestWatch(const Policy& policy, Report& report, JobProxy& proxy, UniqueFd stream, const GuestSetup& setup)
      : policy_(policy),
        report_(report),
        setup_(setup),
        link_(std::move(stream), Link::End::kHost),
        relay_(proxy, link_) {}

  GuestOutcome run(GuestJob job) {
    job.streams = streams_.layout();
    job_ = encode_job(job);
    if (job_.size() > Link::kMaxBulk)
      throw Error("nothing was run: the job is too large for the link; the limit is 16 MiB");
    relay_.publish(policy_);
    deadline_ = LinkClock::now() + setup_.start_time;
    while (phase_ != Phase::kOver) step();
    streams_.restore_terminal();
    for (const std::string& notice : notices_) tell(notice);
    if (timeout_steps_ > 0) {
      report_.add(limit_reached(policy_.settings.limits.timeout.value()));
      outcome_.wait_status = W_EXITCODE(LimitsWatch::kTimedOutStatus, 0);
    }
    return std::move(outcome_);
  }

 private:
  enum class Phase : uint8_t { kBooting, kStarting, kRunning, kStopping, kFlushing, kOver };

  void step() {
    // A guest may be gone as soon as it has spoken, so its runtime's end counts only once the link is silent.
    std::vector<pollfd> watched{{signals_.get(), POLLIN, 0},
                                {phase_ < Phase::kFlushing ? setup_.runtime : -1, POLLIN, 0}};
    relay_.add_watches(watched);
    const uint64_t received = link_.bytes_received();
    link_.turn(watched, patience());
    // Before new frames are taken, or a guest could seem held up by sending a byte now and then.
    const bool output_is_stalled = link_.is_writing(STDOUT_FILENO, STDERR_FILENO);
    relay_.serve(&watched[2]);
    for (Frame frame; link_.receive(frame);) take(frame);
    const bool has_vanished = !link_.is_open() || (watched[1].revents != 0 && link_.bytes_received() == received);
    if (has_vanished && phase_ < Phase::kFlushing) {
      throw Error(phase_ < Phase::kRunning ? "nothing was run: the runtime ended before the command started"
                                           : "the runtime ended before the run was complete");
    }
    if (watched[0].revents != 0) pass_on_signal();
    if (phase_ == Phase::kStopping && output_is_stalled) was_held_up_ = true;
    keep_time();
    if (phase_ == Phase::kFlushing) finish_flushing();
  }

  /// Output waits for its reader. What clients sent last gets a moment to reach the proxy.
  void finish_flushing() {
    if (link_.bytes_received() - received_at_end_ > kMaxTrailingBytes)
      throw Error("the link to the workload broke: it goes on after its last message");
    if (link_.is_writing(STDOUT_FILENO, STDERR_FILENO)) return;
    if (!deadline_ || !link_.is_writing(Link::kFirstConnection)) phase_ = Phase::kOver;
  }

  int patience() {
    constexpr int64_t kLongestMs = 60'000;
    // A report would garble the screen of a program that has the terminal.
    const int due = streams_.has_terminal() ? -1 : report_.show_if_due();
    if (!deadline_) return due;
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(*deadline_ - LinkClock::now()).count();
    return static_cast<int>(std::clamp<int64_t>(left, 0, due < 0 ? kLongestMs : due));
  }

  void keep_time() {
    if (!deadline_ || LinkClock::now() < *deadline_ || phase_ == Phase::kOver) return;
    deadline_.reset();
    if (phase_ < Phase::kRunning)
      throw Error(cat("nothing was run: the workload did not start within ", setup_.start_time.count(), " seconds"));
    if (phase_ == Phase::kRunning) return time_out();
    if (phase_ != Phase::kStopping) return;
    if (!std::exchange(was_held_up_, false) || link_.bytes_received() - received_at_end_ > kMaxTrailingBytes)
      throw Error(cat("the workload did not finish within ", setup_.stop_time.count(), " seconds of its command"));
    deadline_ = LinkClock::now() + setup_.stop_time;
  }

  void time_out() {
    if (++timeout_steps_ == 1) {
      send_signal(SIGTERM, SignalTarget::kAll);
      send_signal(SIGCONT, SignalTarget::kAll);  // What is stopped could not act on it.
      deadline_ = LinkClock::now() + kGuestTermGrace;
    } else if (timeout_steps_ == 2) {
      send_signal(SIGKILL, SignalTarget::kAll);
      deadline_ = LinkClock::now() + kGuestKillPatience;
    } else {
      phase_ = Phase::kOver;
    }
  }

  void send_signal(int number, SignalTarget target) {
    link_.send(FrameKind::kSignal, number, std::string(1, static_cast<char>(target)));
  }

  void pass_on_signal() {
    bool from_terminal = false;
    const int number = next_signal(signals_, &from_terminal);
    if (number == 0 || number == SIGCHLD || is_ignored_by_caller(number)) return;
    if (is_stop_signal(number)) return pause(number);
    if (phase_ == Phase::kRunning) {
      if (number == SIGWINCH && streams_.window() != 0) return link_.send(FrameKind::kWindow, streams_.window());
      return send_signal(number, from_terminal ? SignalTarget::kGroup : SignalTarget::kCommand);
    }
    if (!is_ending_signal(number)) return;
    outcome_.wait_status = number;
    phase_ = Phase::kOver;
  }

  /// The command's process group is an orphan, for which only SIGSTOP works.
  void pause(int number) {
    const bool is_running = phase_ == Phase::kRunning;
    std::vector<pollfd> none;
    if (is_running) send_signal(SIGSTOP, SignalTarget::kGroup);
    link_.turn(none, 0);
    streams_.restore_terminal();
    Terminal().stop_like_command(number, true);
    if (!is_running) return;
    streams_.take_terminal();
    send_signal(SIGCONT, SignalTarget::kGroup);
  }

  void advance(Phase from, Phase to) {
    if (phase_ != from) throw Error("the link to the workload broke: a message out of turn");
    phase_ = to;
  }

  void start_running() {
    advance(Phase::kStarting, Phase::kRunning);
    streams_.take_terminal();
    streams_.attach(link_);
    if (streams_.window() != streams_.layout().window) link_.send(FrameKind::kWindow, streams_.window());
    deadline_.reset();
    if (const std::optional<Rule>& timeout = policy_.settings.limits.timeout)
      deadline_ = LinkClock::now() + std::chrono::milliseconds(parse_timeout(timeout->text).value());
  }

  void note_limit(std::string_view name) {
    const LimitSettings& limits = policy_.settings.limits;
    const std::optional<Rule>& rule = name == "memory" ? limits.memory : limits.processes;
    if (rule) report_.add(limit_reached(*rule));
  }

  void take(Frame& frame) {
    switch (frame.kind) {
      case FrameKind::kHello:
        advance(Phase::kBooting, Phase::kStarting);
        if (frame.number != kLinkVersion) throw Error("nothing was run: the guest is another version of policyc");
        return link_.send(FrameKind::kJob, 0, std::exchange(job_, {}));
      case FrameKind::kStarted:
        return start_running();
      case FrameKind::kOpen:
        return relay_.connect(frame.number, frame.payload);
      case FrameKind::kName:
        return relay_.ask(frame.payload);
      case FrameKind::kNotice:
        if (notices_.size() < kMaxGuestNotices) notices_.push_back(printable_lines(frame.payload));
        return;
      case FrameKind::kLimit:
        return note_limit(frame.payload);
      case FrameKind::kEnded:
        advance(Phase::kRunning, Phase::kStopping);
        outcome_.wait_status = checked_wait_status(frame.number);
        received_at_end_ = link_.bytes_received();
        deadline_ = LinkClock::now() + setup_.stop_time;
        return;
      case FrameKind::kDone:
        advance(Phase::kStopping, Phase::kFlushing);
        outcome_.is_complete = true;
        received_at_end_ = link_.bytes_received();
        outcome_.extra = std::move(frame.payload);
        deadline_ = LinkClock::now() + kGuestTermGrace;
        return;
      case FrameKind::kFailed:
        fail_like_guest(frame.payload);
      default:
        throw Error("the link to the workload broke: a message that only the host sends");
    }
  }

  [[noreturn]] void fail_like_guest(std::string_view reason) const {
    constexpr std::string_view kNothingRan = "nothing was run: ";
    throw Error(
        cat(phase_ < Phase::kRunning && !reason.starts_with(kNothingRan) ? kNothingRan : "", printable_lines(reason)));
  }

  const Policy& policy_;
  Report& report_;
  const GuestSetup& setup_;
  const UniqueFd signals_ = watch_all_signals();
  HostStreams streams_;
  Link link_;
  HostRelay relay_;
  std::string job_;
  Phase phase_ = Phase::kBooting;
  std::optional<LinkClock::time_point> deadline_;
  int timeout_steps_ = 0;
  bool was_held_up_ = false;  ///< By whoever reads the output, which is not the guest's fault.
  uint64_t received_at_end_ = 0;
  std::vector<std::string> notices_;
  GuestOutcome outcome_;
};

}  // namespace

class HostLink::State {
 public:
  State(const Job& job, Report& report)
      : job_(job), report_(report), proxy_(job, report), environment_(command_environment(job, kGuestProxyPort)) {}

  GuestOutcome serve(UniqueFd stream, const GuestSetup& setup) {
    raise_descriptor_limit();
    GuestOutcome outcome = GuestWatch(job_.policy, report_, proxy_, std::move(stream), setup).run(describe(setup));
    proxy_.stop();
    return outcome;
  }

 private:
  GuestJob describe(const GuestSetup& setup) {
    const mode_t mask = umask(0);
    umask(mask);
    GuestJob job{job_.argv,  environment_, job_.working_folder,        mask,
                 setup.user, setup.group,  job_.plan.seccomp.program()};
    if (setup.holds_limits) {
      job.memory = job_.policy.settings.limits.memory;
      job.processes = job_.policy.settings.limits.processes;
    }
    for (const uint16_t port : ports_to_forward(job_.policy, {})) job.forwarded_ports.push_back(port);
    job.extra = setup.extra;
    if (Interception* interception = proxy_.interception()) {
      job.trust_folder = setup.trust_folder;
      job.trust_files = interception->start_for_guest(job.environment, job.trust_folder);
    }
    return job;
  }

  const Job& job_;
  Report& report_;
  JobProxy proxy_;
  Environment environment_;
};

HostLink::HostLink(const Job& job, Report& report) {
  if (const Rules& sockets = job.policy.settings.network.unix_sockets; !sockets.empty()) {
    throw Error(cat("nothing was run: ", sockets.front().str(), " (", sockets.front().origin.str(),
                    ") cannot be held: no socket of the host's enters a container or virtual machine\n"
                    "  to fix it: remove the rule, and allow the server's TCP port as localhost:PORT"));
  }
  hold_signals();
  state_ = std::make_unique<State>(job, report);
}

HostLink::~HostLink() = default;

GuestOutcome HostLink::serve(UniqueFd stream, const GuestSetup& setup) {
  return state_->serve(std::move(stream), setup);
}

}  // namespace policyc
