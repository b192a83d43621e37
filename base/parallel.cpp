#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <exception>

namespace policyc {
namespace {

constexpr size_t kMaxLoopThreads = 8;
constexpr size_t kPiecesInShare = 4;

struct SharedLoop {
  const std::function<void(size_t, size_t)>& work;
  size_t count;
  size_t piece;
  cpu_set_t processors{};
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure = nullptr;

  void run() noexcept {
    try {
      for (size_t begin = 0; (begin = next.fetch_add(piece)) < count;) work(begin, std::min(count, begin + piece));
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  }
};

/// Works on the loop while it exists. If no thread can be had, the others do its part.
class LoopThread {
 public:
  LoopThread() = default;
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;

  ~LoopThread() {
    if (loop_ == nullptr) return;
    pthread_join(thread_, nullptr);
    while (tgkill(getpid(), id_, 0) == 0) sched_yield();  // The kernel still counts it for a moment.
  }

  void start(SharedLoop& loop) {
    // The scheduler often queues a new thread behind its parent although another processor is idle.
    cpu_set_t others = loop.processors;
    CPU_CLR(sched_getcpu(), &others);
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    pthread_attr_setsigmask_np(&attributes, &all);
    loop_ = &loop;
    if (pthread_create(&thread_, &attributes, run, this) != 0) loop_ = nullptr;
    pthread_attr_destroy(&attributes);
  }

 private:
  static void* run(void* argument) {
    LoopThread& self = *static_cast<LoopThread*>(argument);
    self.id_ = gettid();
    sched_setaffinity(0, sizeof self.loop_->processors, &self.loop_->processors);
    self.loop_->run();
    return nullptr;
  }

  SharedLoop* loop_ = nullptr;
  pthread_t thread_{};
  pid_t id_ = 0;
};

}  // namespace

void in_parallel(size_t count, size_t share, const std::function<void(size_t, size_t)>& work) {
  SharedLoop loop{work, count, std::max<size_t>(share / kPiecesInShare, 1)};
  if (count < 2 * share || sched_getaffinity(0, sizeof loop.processors, &loop.processors) < 0) {
    if (count > 0) work(0, count);
    return;
  }
  const size_t wanted = std::min({count / share, kMaxLoopThreads, static_cast<size_t>(CPU_COUNT(&loop.processors))});
  {
    std::array<LoopThread, kMaxLoopThreads> threads;
    for (size_t i = 1; i < wanted; ++i) threads[i].start(loop);
    loop.run();
  }
  if (loop.failure) std::rethrow_exception(loop.failure);
}

}  // namespace policyc
