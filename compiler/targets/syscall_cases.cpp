// The arguments with which an otherwise allowed call goes to the supervisor. Every constant here has the same value on
// x86-64 and arm64.
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/msdos_fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "compiler/targets/syscall_table.h"

namespace policyc {
namespace {

ArgumentTest argument_in(uint8_t index, std::vector<uint32_t> values, uint32_t mask = UINT32_MAX) {
  return {ArgumentTest::Kind::kOneOf, index, mask, std::move(values)};
}
ArgumentTest argument_not_in(uint8_t index, std::vector<uint32_t> values) {
  return {ArgumentTest::Kind::kNoneOf, index, UINT32_MAX, std::move(values)};
}
ArgumentTest argument_has(uint8_t index, uint32_t bits) { return {ArgumentTest::Kind::kAnyBit, index, bits, {}}; }

std::vector<SyscallCase> supervised_cases() {
  constexpr uint32_t kWriting = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
  return {
      {.call = "open", .only_when = kReadsNotified},
      {.call = "openat", .only_when = kReadsNotified},
      {"open", argument_has(1, kWriting)},
      {"openat", argument_has(2, kWriting)},
      {"ioctl", argument_in(1, {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR})},
      // The caller's process group has members outside the PID namespace.
      {.call = "kill", .first = argument_in(0, {0}), .only_when = kSignalsUnscoped},
      // So has a terminal's foreground group, which these would have the kernel signal.
      {.call = "ioctl", .first = argument_in(1, {FIOASYNC}), .only_when = kSignalsUnscoped},
      {.call = "fcntl", .first = argument_in(1, {F_SETSIG}), .only_when = kSignalsUnscoped},
      {.call = "fcntl",
       .first = argument_in(1, {F_SETFL}),
       .second = argument_has(2, O_ASYNC),
       .only_when = kSignalsUnscoped},
      // Whether it sets a limit is in a pointer, of which a test sees only half.
      {"prlimit64", argument_not_in(0, {0})},
  };
}

std::vector<SyscallCase> refused_process_cases() {
  constexpr uint32_t kNamespaces =
      CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  constexpr uint32_t kTimeNamespace = 0x80;  // For clone, this bit belongs to the exit signal.
  constexpr std::string_view kNoNewNamespaces = "the sandbox cannot make namespaces";
  constexpr std::string_view kOwnGroup = "the command's process group has members outside the sandbox";
  constexpr uint32_t kIoPriorityOfGroup = 2;
  return {
      {"setpriority", argument_in(0, {PRIO_PGRP}), argument_in(1, {0}), EPERM, "own process group", kOwnGroup},
      {"ioprio_set", argument_in(0, {kIoPriorityOfGroup}), argument_in(1, {0}), EPERM, "own process group", kOwnGroup},
      {"clone", argument_has(0, kNamespaces), {}, EPERM, "new namespace", kNoNewNamespaces},
      {"unshare", argument_has(0, kNamespaces | kTimeNamespace), {}, EPERM, "new namespace", kNoNewNamespaces},
      {"seccomp", argument_in(0, {SECCOMP_SET_MODE_FILTER}), argument_has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER), EPERM,
       "NEW_LISTENER", "a second listener could answer in the supervisor's place"},
  };
}

std::vector<SyscallCase> refused_socket_cases() {
  constexpr std::string_view kFastOpen = "it would connect to an unchecked address";
  constexpr std::string_view kFamilies = "only Unix, IP and routing sockets are available";
  constexpr std::string_view kDatagrams = "this kernel cannot check where a Unix datagram goes";
  const ArgumentTest local = argument_in(0, {AF_UNIX});
  const ArgumentTest netlink = argument_in(0, {AF_NETLINK});
  // A Unix SOCK_RAW is a datagram socket. The mask leaves out SOCK_CLOEXEC and SOCK_NONBLOCK.
  const ArgumentTest datagram = argument_in(1, {SOCK_DGRAM, SOCK_RAW}, 0xf);
  return {
      {"sendto", argument_has(3, MSG_FASTOPEN), {}, EOPNOTSUPP, "MSG_FASTOPEN", kFastOpen},
      {"sendmsg", argument_has(2, MSG_FASTOPEN), {}, EOPNOTSUPP, "MSG_FASTOPEN", kFastOpen},
      {"sendmmsg", argument_has(3, MSG_FASTOPEN), {}, EOPNOTSUPP, "MSG_FASTOPEN", kFastOpen},
      // PAM, libudev and libselinux try these, and carry on without.
      {"socket", netlink, argument_in(2, {NETLINK_AUDIT, NETLINK_KOBJECT_UEVENT, NETLINK_SELINUX}), EPROTONOSUPPORT,
       "AF_NETLINK", kFamilies, 0, true},
      {"socket", netlink, argument_not_in(2, {NETLINK_ROUTE, NETLINK_SOCK_DIAG}), EPROTONOSUPPORT, "AF_NETLINK",
       kFamilies},
      {"socket", argument_in(0, {AF_PACKET}), {}, EAFNOSUPPORT, "AF_PACKET", kFamilies},
      {"socket", argument_in(0, {AF_VSOCK}), {}, EAFNOSUPPORT, "AF_VSOCK", kFamilies},
      {"socket",
       argument_not_in(0, {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}),
       {},
       EAFNOSUPPORT,
       "unusual family",
       kFamilies},
      {"socketpair", argument_not_in(0, {AF_UNIX}), {}, EAFNOSUPPORT, "unusual family", kFamilies},
      // glibc tries one for syslog and for if_nametoindex.
      {"socket", local, datagram, EACCES, "AF_UNIX, SOCK_DGRAM", kDatagrams, kUnixSocketsUncovered, true},
      {"socketpair", local, datagram, EACCES, "AF_UNIX, SOCK_DGRAM", kDatagrams, kUnixSocketsUncovered},
  };
}

std::vector<SyscallCase> refused_ioctl_cases() {
  constexpr std::string_view kTerminal = "it could type into the terminal or take it over";
  constexpr std::string_view kUnseen = "it changes files through a read-only descriptor, unseen by Landlock";
  constexpr uint32_t kDriver = 0xff00;
  constexpr uint32_t kDriverAndNumber = 0xffff;
  constexpr uint32_t kExt4SetVersion = _IOW('f', 4, long);
  constexpr uint32_t kExt4Migrate = _IO('f', 9);
  constexpr uint32_t kExt4MoveExtents = 0x660f;
  constexpr uint32_t kZfsSetDosFlags = _IOW(0x83, 2, uint64_t);
  const auto request = [](std::string_view label, std::string_view reason, std::vector<uint32_t> values,
                          uint32_t mask = UINT32_MAX) {
    return SyscallCase{"ioctl", argument_in(1, std::move(values), mask), {}, EPERM, label, reason};
  };
  return {
      request("TIOCSTI", kTerminal, {TIOCSTI}),
      request("TIOCLINUX", kTerminal, {TIOCLINUX}),
      request("TIOCSETD", kTerminal, {TIOCSETD}),
      request("TIOCCONS", kTerminal, {TIOCCONS}),
      request("FS_IOC_ENABLE_VERITY", kUnseen, {FS_IOC_ENABLE_VERITY}),
      request("FS_IOC_SET_ENCRYPTION_POLICY", kUnseen, {FS_IOC_SET_ENCRYPTION_POLICY}),
      request("FS_IOC_REMOVE_ENCRYPTION_KEY", kUnseen, {FS_IOC_REMOVE_ENCRYPTION_KEY}),
      request("FS_IOC_SETVERSION", kUnseen, {FS_IOC_SETVERSION, kExt4SetVersion}),
      request("FS_IOC32_SETFLAGS", kUnseen, {FS_IOC32_SETFLAGS}),
      request("EXT4_IOC_MIGRATE", kUnseen, {kExt4Migrate}),
      request("EXT4_IOC_MOVE_EXT", "it changes a file's content and leaves its times", {kExt4MoveExtents},
              kDriverAndNumber),
      request("FAT_IOCTL_SET_ATTRIBUTES", kUnseen, {FAT_IOCTL_SET_ATTRIBUTES}),
      request("ZFS_IOC_SETDOSFLAGS", kUnseen, {kZfsSetDosFlags}),
      // FICLONE and FICLONERANGE share btrfs's driver byte. They stay: their target must be open for writing.
      request("btrfs subvolume", kUnseen,
              {BTRFS_IOC_SUBVOL_CREATE, BTRFS_IOC_SUBVOL_CREATE_V2, BTRFS_IOC_SNAP_CREATE, BTRFS_IOC_SNAP_CREATE_V2,
               BTRFS_IOC_SNAP_DESTROY, BTRFS_IOC_SNAP_DESTROY_V2, BTRFS_IOC_SUBVOL_SETFLAGS}),
      // BTRFS_IOC_SET_RECEIVED_SUBVOL, in both of its sizes.
      request("btrfs subvolume", kUnseen, {0x9425}, kDriverAndNumber),
      // OPEN_BY_HANDLE, SWAPEXT, ATTRMULTI_BY_HANDLE, EXCHANGE_RANGE and COMMIT_RANGE.
      request("XFS handle or exchange", kUnseen, {0x586b, 0x586d, 0x587b, 0x5881, 0x5883}, kDriverAndNumber),
      request("bcachefs", kUnseen, {0xbc00}, kDriver),
      // SQLite can be built to ask every file system for f2fs's features.
      {"ioctl", argument_in(1, {0xf500}, kDriver), {}, ENOTTY, "f2fs", kUnseen, 0, true},
  };
}

/// A lease needs only a read-only descriptor, so it can be had on a protected file.
std::vector<SyscallCase> refused_lease_cases() {
  constexpr std::string_view kLease = "it would keep programs outside from reading the file";
  constexpr uint32_t kSetDelegation = 1040;  // From Linux 6.19. Its kind is in a pointer.
  return {
      {"fcntl", argument_in(1, {F_SETLEASE}), argument_in(2, {F_WRLCK}), EPERM, "write lease", kLease},
      {"fcntl", argument_in(1, {kSetDelegation}), {}, EPERM, "F_SETDELEG", kLease},
  };
}

/// With no namespaces, the filter and the supervisor keep the command apart from the host's processes and network.
std::vector<SyscallCase> shared_host_cases() {
  constexpr std::string_view kOutside = "without namespaces, it could reach processes outside the sandbox";
  constexpr std::string_view kTcpOnly = "without namespaces, only TCP is available";
  constexpr Circumstances kUnscoped = kNoNamespaces | kSignalsUnscoped;
  constexpr uint32_t kIoPriorityOfProcess = 1;
  const ArgumentTest ip = argument_in(0, {AF_INET, AF_INET6});
  const ArgumentTest other_process = argument_not_in(0, {0});
  std::vector<SyscallCase> cases = {
      // The C library makes UDP sockets to sort addresses, and manages without.
      {"socket", ip, argument_in(1, {SOCK_DGRAM}, 0xf), EPROTONOSUPPORT, "UDP", kTcpOnly, kNoNamespaces, true},
      {"socket", ip, argument_in(1, {0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, 0xf), EPROTONOSUPPORT, "not TCP",
       kTcpOnly, kNoNamespaces},
      {"socket", ip, argument_not_in(2, {0, IPPROTO_TCP}), EPROTONOSUPPORT, "not TCP", kTcpOnly, kNoNamespaces, true},
      {.call = "socket", .first = argument_in(0, {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}), .only_when = kNoNamespaces},
      {.call = "open", .first = argument_has(1, O_DIRECTORY), .only_when = kNoNamespaces},
      {.call = "openat", .first = argument_has(2, O_DIRECTORY), .only_when = kNoNamespaces},
      {.call = "setsockopt",
       .first = argument_in(1, {SOL_SOCKET}),
       .second = argument_in(2, {SO_REUSEPORT}),
       .only_when = kNoNamespaces},
      {.call = "setpgid", .first = argument_not_in(1, {0}), .only_when = kNoNamespaces},
      {.call = "prctl", .first = argument_in(0, {PR_SET_DUMPABLE}), .only_when = kNoNamespaces},
      {"setpriority", argument_not_in(0, {PRIO_PROCESS}), {}, EPERM, "group or user", kOutside, kNoNamespaces},
      {"ioprio_set", argument_not_in(0, {kIoPriorityOfProcess}), {}, EPERM, "group or user", kOutside, kNoNamespaces},
      {.call = "setpriority", .first = argument_not_in(1, {0}), .only_when = kNoNamespaces},
      {.call = "ioprio_set", .first = argument_not_in(1, {0}), .only_when = kNoNamespaces},
      {"pidfd_send_signal", {}, {}, ENOSYS, "any", kOutside, kUnscoped, true},
      {.call = "fcntl", .first = argument_in(1, {F_SETOWN}), .only_when = kUnscoped},
      {"fcntl", argument_in(1, {F_SETOWN_EX}), {}, EPERM, "F_SETOWN_EX", kOutside, kUnscoped},
      {"ioctl", argument_in(1, {FIOSETOWN, SIOCSPGRP}), {}, EPERM, "FIOSETOWN", kOutside, kUnscoped},
  };
  for (const std::string_view call : {"sched_setaffinity", "sched_setparam", "sched_setscheduler", "sched_setattr"}) {
    cases.push_back({.call = call, .first = other_process, .only_when = kNoNamespaces});
  }
  for (const std::string_view call : {"kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"}) {
    cases.push_back({.call = call, .only_when = kUnscoped});
  }
  for (const std::string_view call : {"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget",
                                      "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"}) {
    cases.push_back({call, {}, {}, ENOSYS, "shared with the host", kOutside, kNoNamespaces});
  }
  return cases;
}

/// With no listener, mounts and Landlock hold the rules on paths. The rest of what the supervisor judges is refused.
std::vector<SyscallCase> unsupervised_cases() {
  constexpr std::string_view kOutside = "it could signal processes outside the sandbox";
  constexpr std::string_view kSockets = "this kernel cannot keep a Unix socket from the host's servers";
  constexpr std::string_view kSetId = "root cannot make set-id files";
  constexpr Circumstances kUnscoped = kNoListener | kSignalsUnscoped;
  constexpr uint32_t kSetIdBits = S_ISUID | S_ISGID;
  constexpr uint32_t kCreating = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);  // Only then does the mode mean anything.
  std::vector<SyscallCase> cases = {
      {"socket", argument_in(0, {AF_UNIX}), {}, EACCES, "AF_UNIX", kSockets, kNoListener | kUnixSocketsUncovered},
      {"kill", argument_in(0, {0}), {}, EPERM, "own process group", kOutside, kUnscoped},
      {"ioctl", argument_in(1, {FIOASYNC}), {}, EPERM, "FIOASYNC", kOutside, kUnscoped},
      {"fcntl", argument_in(1, {F_SETSIG}), {}, EPERM, "F_SETSIG", kOutside, kUnscoped},
      {"fcntl", argument_in(1, {F_SETFL}), argument_has(2, O_ASYNC), EPERM, "O_ASYNC", kOutside, kUnscoped},
      // Process 1 has no other thread on this engine.
      {"prlimit64", argument_in(0, {1}), {}, EPERM, "process 1", "it holds the run's limits", kNoListener},
      {"open", argument_has(1, kCreating), argument_has(2, kSetIdBits), EPERM, "set-id", kSetId, kUnsupervisedRoot},
      {"openat", argument_has(2, kCreating), argument_has(3, kSetIdBits), EPERM, "set-id", kSetId, kUnsupervisedRoot},
      {"openat2", {}, {}, ENOSYS, "any", kSetId, kUnsupervisedRoot},
      {"fchmodat2", {}, {}, ENOSYS, "any", kSetId, kUnsupervisedRoot},
  };
  for (const std::string_view call : {"chmod", "fchmod", "creat", "mknod"}) {
    cases.push_back({call, argument_has(1, kSetIdBits), {}, EPERM, "set-id", kSetId, kUnsupervisedRoot});
  }
  for (const std::string_view call : {"fchmodat", "mknodat"}) {
    cases.push_back({call, argument_has(2, kSetIdBits), {}, EPERM, "set-id", kSetId, kUnsupervisedRoot});
  }
  return cases;
}

}  // namespace

bool ArgumentTest::passes(uint64_t argument) const {
  const uint32_t value = static_cast<uint32_t>(argument) & mask;
  if (kind == Kind::kAlways) return true;
  if (kind == Kind::kAnyBit) return value != 0;
  return (std::ranges::find(values, value) != values.end()) == (kind == Kind::kOneOf);
}

const std::vector<SyscallCase>& syscall_cases() {
  static const std::vector<SyscallCase> cases = [] {
    std::vector<SyscallCase> all;
    for (const auto part : {unsupervised_cases, supervised_cases, refused_process_cases, refused_socket_cases,
                            refused_ioctl_cases, refused_lease_cases, shared_host_cases}) {
      std::ranges::move(part(), std::back_inserter(all));
    }
    return all;
  }();
  return cases;
}

}  // namespace policyc
