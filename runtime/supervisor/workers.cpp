#include "runtime/supervisor/workers.h"

#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <atomic>
#include <csignal>
#include <system_error>
#include <thread>

#include "base/files.h"
#include "base/text.h"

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
  std::atomic<int> blocked = 0;
};

WorkerPool& worker_pool() {
  static auto* const pool = new WorkerPool;  // Never destroyed, as the threads outlast main.
  return *pool;
}

void serve_calls();

bool add_worker() {
  WorkerPool& pool = worker_pool();
  ++pool.total;
  ++pool.idle;
  try {
    std::thread(serve_calls).detach();
    return true;
  } catch (const std::system_error&) {
    --pool.total;
    --pool.idle;
    return false;
  }
}

void keep_a_worker_free() {
  const WorkerPool& pool = worker_pool();
  if (pool.idle == 0 && pool.total - pool.blocked < kBusyWorkers && pool.total < kMaxWorkers) add_worker();
}

bool has_no_callers_left(int listener) {
  pollfd state{listener, POLLIN, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

void serve_calls() {
  WorkerPool& pool = worker_pool();
  try {
    must(unshare(CLONE_FS), "give a supervisor thread its own umask");
    for (;;) {
      seccomp_notif notification{};
      if (ioctl(pool.listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0) {
        if (errno != EINTR && errno != ENOENT) fail_to("receive a system call");
        if (has_no_callers_left(pool.listener)) return;
        continue;
      }
      --pool.idle;
      keep_a_worker_free();
      const Call call(pool.listener, notification);
      Reply reply = pool.handle(call);
      ++pool.idle;  // Before the answer, or the caller's next call would find no worker counted as free.
      call.answer(std::move(reply));
    }
  } catch (const std::exception& error) {
    tell(cat("the supervisor failed: ", error.what()));
    _exit(125);  // This ends the run.
  }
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
  ++worker_pool().blocked;
  keep_a_worker_free();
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
  --worker_pool().blocked;
  errno = saved;
}

}  // namespace policyc
