// Preloaded into every program under a gVisor that answers EINVAL to AT_NO_AUTOMOUNT, as Debian 12's does. `ls` and
// `stat` pass that flag, and it means nothing there. It links with no library, so it loads beside any version of glibc.
#define _GNU_SOURCE
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...);

int statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

int fstatat(int folder, const char* path, void* status, int flags) {
  return (int)syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT);
}

int fstatat64(int folder, const char* path, void* status, int flags) { return fstatat(folder, path, status, flags); }
