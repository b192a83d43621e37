// Every system call that the sandbox knows. A name that an architecture lacks is skipped there.
#include "compiler/targets/syscall_table.h"

namespace policyc {
namespace {

constexpr SyscallGroup kSyscallGroups[] = {
    // Descriptors that are already open. Landlock or the supervisor judged them then.
    {Treatment::kAllow, "",
     "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2 dup3 "
     "fcntl flock fsync fdatasync sync syncfs sync_file_range ftruncate fallocate fadvise64 readahead cachestat "
     "sendfile splice tee vmsplice copy_file_range pipe pipe2 getdents getdents64 "
     "io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents"},
    // Looking at files.
    {Treatment::kAllow, "",
     "stat fstat lstat newfstatat statx statfs fstatfs statmount listmount access faccessat faccessat2 readlink "
     "readlinkat getcwd chdir fchdir umask getxattr lgetxattr fgetxattr getxattrat listxattr llistxattr flistxattr "
     "listxattrat file_getattr name_to_handle_at inotify_init inotify_init1 inotify_add_watch inotify_rm_watch"},
    // Allowed but for the arguments in syscall_cases.cpp.
    {Treatment::kAllow, "", "open openat ioctl clone unshare kill seccomp socket socketpair sendto sendmsg sendmmsg"},
    // The network namespace has no route out.
    {Treatment::kAllow, "",
     "accept accept4 recvfrom recvmsg recvmmsg shutdown getsockname getpeername getsockopt setsockopt"},
    // Memory.
    {Treatment::kAllow, "",
     "brk mmap munmap mremap mprotect mseal msync mincore madvise remap_file_pages mlock mlock2 munlock mlockall "
     "munlockall membarrier memfd_create memfd_secret map_shadow_stack pkey_alloc pkey_free pkey_mprotect mbind "
     "get_mempolicy set_mempolicy set_mempolicy_home_node migrate_pages move_pages"},
    // Processes and threads. Debuggers call personality to turn off address randomisation.
    {Treatment::kAllow, "",
     "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp setpgid getsid "
     "setsid prctl arch_prctl personality set_tid_address set_robust_list get_robust_list set_thread_area "
     "get_thread_area rseq futex futex_waitv futex_wake futex_wait futex_requeue restart_syscall"},
    // Debugging. Landlock keeps these to the sandbox's own processes. The last two are made by the kernel's probes.
    {Treatment::kAllow, "",
     "ptrace process_vm_readv process_vm_writev process_madvise process_mrelease kcmp pidfd_open pidfd_getfd "
     "uretprobe uprobe"},
    // Signals.
    {Treatment::kAllow, "",
     "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend rt_sigqueueinfo "
     "rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tkill tgkill pidfd_send_signal pause"},
    // Waiting and time. Programs read the clock's state with adjtimex; changing it takes a capability.
    {Treatment::kAllow, "",
     "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd "
     "eventfd2 nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times alarm getitimer setitimer "
     "timer_create timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime "
     "timerfd_gettime adjtimex clock_adjtime"},
    // Scheduling, limits and facts about the machine.
    {Treatment::kAllow, "",
     "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler "
     "sched_setscheduler sched_getattr sched_setattr sched_get_priority_max sched_get_priority_min "
     "sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set getrlimit setrlimit prlimit64 getrusage "
     "getcpu uname sysinfo getrandom"},
    // Identity and further confinement. With no_new_privs set, a process can only give things up.
    {Treatment::kAllow, "",
     "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid setfsuid setgid setregid "
     "setresgid setfsgid setgroups capget capset lsm_get_self_attr lsm_list_modules"},
    // The sandbox has its own IPC namespace.
    {Treatment::kAllow, "",
     "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink "
     "mq_timedsend mq_timedreceive mq_notify mq_getsetattr"},

    // The flags of openat2 are in memory, where a filter cannot look.
    {Treatment::kSupervise, "changes to files are checked against the policy",
     "openat2 creat mkdir mkdirat mknod mknodat symlink symlinkat link linkat unlink unlinkat rmdir rename renameat "
     "renameat2 truncate chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes futimesat "
     "utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"},
    {Treatment::kSupervise, "socket addresses are checked against the policy", "connect bind"},
    {Treatment::kSupervise, "a server is offered to the workspace's other commands", "listen"},

    {Treatment::kRefuse, "the sandbox's namespaces cannot be changed", "setns sethostname setdomainname"},
    {Treatment::kRefuse, "the sandbox's mounts cannot be changed",
     "mount umount2 mount_setattr move_mount open_tree open_tree_attr fsopen fsconfig fsmount fspick chroot "
     "pivot_root"},
    {Treatment::kRefuse, "kernel keyrings hold credentials", "add_key request_key keyctl"},
    {Treatment::kRefuse, "a file handle would get round the rules on paths", "open_by_handle_at"},
    {Treatment::kRefuse, "the sandbox cannot administer the machine",
     "init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff acct settimeofday "
     "clock_settime iopl ioperm vhangup"},

    {Treatment::kOptIn, "it exposes a part of the kernel that ordinary work does not need",
     "bpf perf_event_open userfaultfd fanotify_init fanotify_mark modify_ldt syslog quotactl quotactl_fd "
     "lsm_set_self_attr"},
    // The errno is that of a kernel with Landlock switched off, which programs that confine themselves look for.
    {Treatment::kOptIn, "a command's own Landlock rules would not bind the calls that the supervisor performs for it",
     "landlock_create_ruleset landlock_add_rule landlock_restrict_self", EOPNOTSUPP, true},

    {Treatment::kAbsent, "io_uring's operations bypass the system call filter",
     "io_uring_setup io_uring_enter io_uring_register"},
    {Treatment::kAbsent, "its flags are in memory, where the filter cannot check them", "clone3"},
    {Treatment::kAbsent, "it would change a file's attributes unchecked", "setxattrat removexattrat file_setattr"},
    {Treatment::kAbsent, "it is obsolete", "uselib ustat sysfs _sysctl lookup_dcookie nfsservctl"},
};

}  // namespace

std::span<const SyscallGroup> syscall_groups() { return kSyscallGroups; }

}  // namespace policyc
