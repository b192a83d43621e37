#include "runtime/supervisor/thread_umask.h"

#include <sched.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/error.h"

namespace policyc {
namespace {

constinit std::mutex shared_umask_lock;
thread_local bool has_own_umask = false;

}  // namespace

void separate_thread_umask() {
  has_own_umask = unshare(CLONE_FS) == 0;
  // A filter refuses every thread alike. After any other failure, this one would share with one that takes no turns.
  if (!has_own_umask && errno != EPERM && errno != ENOSYS) fail_to("give a supervisor thread its own umask");
}

ThreadUmask::ThreadUmask(mode_t mask)
    : turn_(has_own_umask ? std::unique_lock<std::mutex>() : std::unique_lock(shared_umask_lock)),
      before_(umask(mask)) {}

ThreadUmask::~ThreadUmask() {
  if (turn_) umask(before_);
}

}  // namespace policyc
