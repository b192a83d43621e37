#include "runtime/supervisor/workers.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "runtime/supervisor/thread_umask.h"

namespace policyc {
namespace {

constexpr int kBusyWorkers = 4;  // More than this gained nothing under 64 writers.
constexpr int kMaxWorkers = 1024;
/// The kernel wakes every waiting worker for each call. So once one thread has made this many calls in a row, a single
/// worker serves it and the others rest, until another thread calls or a whole `kWatchPeriod` passes with no call.
constexpr uint64_t kSoloAfter = 32;
constexpr std::chrono::milliseconds kWatchPeriod{2};
constexpr long kNudgeNanoseconds = 10'000'000;

int nudge_signal() { return SIGRTMAX; }

struct WorkerPool {
  int listener = -1;
  std::function<Reply(const Call&)> handle;
  std::atomic<int> total = 0;

  std::mutex lock;
  int idle = 0;  ///< Workers that wait for a call, or are about to.
  int busy = 0;  ///< Workers that have a call and are not blocked in it.
  /// Calls that came while enough workers were busy. They are received at once all the same, because until then a
  /// signal can make them fail with EINTR.
  std::deque<seccomp_notif> backlog;

  uint32_t last_caller = 0;
  uint64_t streak = 0;  ///< How many calls in a row it has made.
  uint64_t solos = 0;   ///< How many have ended.
  int resting = 0;      ///< Workers that wait for this one to end.
  std::condition_variable solo_ended;

  bool is_solo() const { return streak >= kSoloAfter; }
  void end_solo() {
    streak = 0;
    if (resting == 0) return;
    ++solos;
    idle += std::exchange(resting, 0);
    solo_ended.notify_all();
  }
};

WorkerPool& worker_pool() {
  static auto* const pool = new WorkerPool;  // Never destroyed, as the threads outlast main.
  return *pool;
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

/// Call it with the lock held.
bool add_worker() {
  if (!start_thread(serve_calls)) return false;
  ++worker_pool().idle;
  return true;
}

/// Counts a worker as busy with `notification`, and sees that another will take the next. Or puts it in the backlog.
bool admit(const seccomp_notif& notification) {
  WorkerPool& pool = worker_pool();
  const std::lock_guard lock(pool.lock);
  if (std::exchange(pool.last_caller, notification.pid) != notification.pid) pool.end_solo();
  ++pool.streak;
  if (pool.busy >= kBusyWorkers) {
    pool.backlog.push_back(notification);
    return false;
  }
  ++pool.busy;
  if (--pool.idle == 0 && pool.resting == 0) add_worker();
  return true;
}

/// A busy worker's next call. If there is none, or others are enough for them, it is busy no longer, and idle if it
/// `stays`.
std::optional<seccomp_notif> next_from_backlog(bool stays) {
  WorkerPool& pool = worker_pool();
  const std::lock_guard lock(pool.lock);
  if (pool.backlog.empty() || pool.busy > kBusyWorkers) {
    --pool.busy;
    if (stays) ++pool.idle;
    return std::nullopt;
  }
  const seccomp_notif next = pool.backlog.front();
  pool.backlog.pop_front();
  return next;
}

/// Keeps an idle worker out of the way while another serves a lone caller. The first to rest also ends that if calls
/// stop being received, since the other may be stuck in one.
void rest_if_spare() {
  WorkerPool& pool = worker_pool();
  std::unique_lock lock(pool.lock);
  if (!pool.is_solo() || pool.idle <= 1) return;
  --pool.idle;
  const bool keeps_time = ++pool.resting == 1;
  const auto has_ended = [&pool, solos = pool.solos] { return pool.solos != solos; };
  if (!keeps_time) pool.solo_ended.wait(lock, has_ended);
  while (!has_ended()) {
    const uint64_t before = pool.streak;
    if (!pool.solo_ended.wait_for(lock, kWatchPeriod, has_ended) && pool.streak == before) pool.end_solo();
  }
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
    for (std::optional<seccomp_notif> next = received; next;) {
      const Call call(pool.listener, *next);
      Reply reply = pool.handle(call);
      // Before the answer, or the caller's next call would find no worker counted as free.
      next = next_from_backlog(true);
      call.answer(std::move(reply));
    }
    rest_if_spare();
  }
}

void serve_backlog() {
  const WorkerPool& pool = worker_pool();
  while (const std::optional<seccomp_notif> next = next_from_backlog(false)) {
    const Call call(pool.listener, *next);
    call.answer(pool.handle(call));
  }
}

/// The call that would wake a blocked worker may be in the backlog, so a new thread takes that worker's place.
void stand_aside() {
  WorkerPool& pool = worker_pool();
  const std::lock_guard lock(pool.lock);
  pool.end_solo();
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
  const std::lock_guard lock(worker_pool().lock);
  if (!add_worker()) throw Error("cannot start the supervisor's thread: too many processes");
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
