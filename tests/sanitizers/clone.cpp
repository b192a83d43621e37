// Linked into a sanitized policyc in place of clone(), whose children there share their parent's memory.
//
// TSan's own clone() takes every child for a fork, so it is passed over. And a sanitizer keeps a thread's state in
// thread-local storage, which a child that runs beside its parent would corrupt. Such a child is given the storage and
// the stack of a real thread that only sleeps, so the sanitizer sees that thread, and checks it against the parent.
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <iterator>

extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

namespace {

constexpr size_t kRoomForSleeping = 64 << 10;

struct Lender {
  void* storage = nullptr;
  std::atomic<char*> stack = nullptr;
  std::atomic<int> is_dismissed = 0;
};

void* lend(void* argument) {
  Lender& lender = *static_cast<Lender*>(argument);
  lender.storage = __builtin_thread_pointer();
  lender.stack = static_cast<char*>(__builtin_frame_address(0)) - kRoomForSleeping;
  while (lender.is_dismissed == 0) syscall(SYS_futex, &lender.is_dismissed, FUTEX_WAIT_PRIVATE, 0, nullptr);
  return nullptr;
}

int clone_as_thread(int (*body)(void*), int flags, void* argument, pid_t* parent_tid, pid_t* child_tid) {
  static Lender lenders[8];  // NOLINT(*-avoid-c-arrays): they outlast their callers.
  static std::atomic<size_t> used = 0;
  const size_t index = used++;
  if (index >= std::size(lenders)) std::abort();
  Lender& lender = lenders[index];

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, lend, &lender) != 0) std::abort();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  while (lender.stack == nullptr) sched_yield();

  const int child = __clone(body, lender.stack, flags | CLONE_SETTLS, argument, parent_tid, lender.storage, child_tid);
  if (child >= 0) return child;
  // The caller goes on to fork, and TSan does not check the child of a process with several threads.
  const int error = errno;
  lender.is_dismissed = 1;
  syscall(SYS_futex, &lender.is_dismissed, FUTEX_WAKE_PRIVATE, 1);
  pthread_join(thread, nullptr);
  errno = error;
  return child;
}

}  // namespace

extern "C" int __wrap_clone(int (*body)(void*), void* stack, int flags, void* argument, ...) {
  pid_t* parent_tid = nullptr;
  void* storage = nullptr;
  pid_t* child_tid = nullptr;
  va_list rest;
  va_start(rest, argument);
  constexpr int kNeedChildTid = CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID;
  if ((flags & (kNeedChildTid | CLONE_PARENT_SETTID | CLONE_PIDFD)) != 0) parent_tid = va_arg(rest, pid_t*);
  if ((flags & kNeedChildTid) != 0) {
    storage = va_arg(rest, void*);
    child_tid = va_arg(rest, pid_t*);
  }
  va_end(rest);
  if ((flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
    return clone_as_thread(body, flags, argument, parent_tid, child_tid);
  return __clone(body, stack, flags, argument, parent_tid, storage, child_tid);
}
