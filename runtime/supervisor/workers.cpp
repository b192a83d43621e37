#include "runtime/supervisor/workers.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "runtime/supervisor/thread_umask.h"

namespace policyc {
namespace {

constexpr int kBusyWorkers = 4;  // More than this gained nothing under 64 writers.
constexpr int kMaxWorkers = 1024;
constexpr long kNudgeNanoseconds = 10'000'000;

int nudge_signal() { return SIGRTMAX; }

struct WorkerPool {
  int listener = -1;
  std::function<Reply(const Call&)> handle;
  std::atomic<int> total = 0;
  std::atomic<int> idle = 0;

  std::mutex lock;
  int busy = 0;  ///< Workers that have a call and are not blocked in it.
  /// Calls that came while enough workers were busy. They are received at once all the same, because until then a
  /// signal can make them fail with EINTR.
  std::deque<seccomp_notif> backlog;
};

WorkerPool& worker_pool() {
  static auto* const pool = new WorkerPool;  // Never destroyed, as the threads outlast main.
  return *pool;
}

/// Counts a worker as busy with `notification`, or else puts it in the backlog.
bool admit(const seccomp_notif& notification) {
  WorkerPool& pool = worker_pool();
  const std::lock_guard lock(pool.lock);
  if (pool.busy >= kBusyWorkers) {
    pool.backlog.push_back(notification);
    return false;
  }
  ++pool.busy;
  return true;
}

/// A busy worker's next call. If there is none, or others are enough for them, it is busy no longer.
std::optional<seccomp_notif> next_from_backlog() {
  WorkerPool& pool = worker_pool();
  const std::lock_guard lock(pool.lock);
  if (pool.backlog.empty() || pool.busy > kBusyWorkers) {
    --pool.busy;
    return std::nullopt;
  }
  const seccomp_notif next = pool.backlog.front();
  pool.backlog.pop_front();
  return next;
}

bool start_thread(void (*work)()) {
  WorkerPool& pool = worker_pool();
  const auto run = [work] {
    try {
      separate_thread_umask();
      work();
      --worker_pool().total;
    } catch (const std::exception& error) {
      tell(cat("the supervisor failed: ", error.what()));
      _exit(125);  // This ends the run.
    }
  };
  try {
    if (++pool.total <= kMaxWorkers) {
      std::thread(run).detach();
      return true;
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the threads that there are carry on.
  }
  --pool.total;
  return false;
}

void serve_calls();

bool add_worker() {
  ++worker_pool().idle;
  if (start_thread(serve_calls)) return true;
  --worker_pool().idle;
  return false;
}

bool has_no_callers_left(int listener) {
  pollfd state{listener, POLLIN, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

void serve_calls() {
  WorkerPool& pool = worker_pool();
  for (;;) {
    seccomp_notif received{};
    if (ioctl(pool.listener, SECCOMP_IOCTL_NOTIF_RECV, &received) < 0) {
      if (errno != EINTR && errno != ENOENT) fail_to("receive a system call");
      if (has_no_callers_left(pool.listener)) return;
      continue;
    }
    if (!admit(received)) continue;
    if (--pool.idle == 0) add_worker();
    for (std::optional<seccomp_notif> next = received; next;) {
      const Call call(pool.listener, *next);
      Reply reply = pool.handle(call);
      next = next_from_backlog();
      if (!next) ++pool.idle;  // Before the answer, or the caller's next call would find no worker counted as free.
      call.answer(std::move(reply));
    }
  }
}

void serve_backlog() {
  const WorkerPool& pool = worker_pool();
  while (const std::optional<seccomp_notif> next = next_from_backlog()) {
    const Call call(pool.listener, *next);
    call.answer(pool.handle(call));
  }
}

/// The call that would wake a blocked worker may be in the backlog, so a new thread takes that worker's place.
void stand_aside() {
  WorkerPool& pool = worker_pool();
  const std::lock_guard lock(pool.lock);
  if (pool.backlog.empty() || !start_thread(serve_backlog)) --pool.busy;
}

}  // namespace

void start_workers(int listener, std::function<Reply(const Call&)> handle) {
  // From Linux 6.6, caller and worker can hand over on one processor, which halves the cost of a notification.
  constexpr unsigned long kSetFlags = SECCOMP_IOW(4, uint64_t);
  constexpr unsigned long kSyncWakeUp = 1;
  ioctl(listener, kSetFlags, kSyncWakeUp);

  struct sigaction interrupt {};
  interrupt.sa_handler = [](int) {};
  sigaction(nudge_signal(), &interrupt, nullptr);

  worker_pool().listener = listener;
  worker_pool().handle = std::move(handle);
  if (!add_worker()) fail_to("start the supervisor's thread", EAGAIN);
}

namespace {

void set_nudge_blocked(bool blocked) {
  sigset_t nudge;
  sigemptyset(&nudge);
  sigaddset(&nudge, nudge_signal());
  pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &nudge, nullptr);
}

}  // namespace

BlockingSection::BlockingSection() {
  stand_aside();
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = nudge_signal();
  event._sigev_un._tid = gettid();
  has_timer_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
  const itimerspec period{{0, kNudgeNanoseconds}, {0, kNudgeNanoseconds}};
  if (has_timer_) timer_settime(timer_, 0, &period, nullptr);
  set_nudge_blocked(false);
}

BlockingSection::~BlockingSection() {
  const int saved = errno;
  if (has_timer_) timer_delete(timer_);
  set_nudge_blocked(true);
  {
    const std::lock_guard lock(worker_pool().lock);
    ++worker_pool().busy;
  }
  errno = saved;
}

}  // namespace policyc
