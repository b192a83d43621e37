// Makes file system calls that shell tools cannot, or would disguise. Each argument is one call, such as
// "rename a b", and gets one line of output: "ok" and anything read, or the name of the errno.
#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <thread>

namespace {

using Text = const char*;

constexpr std::array<timespec, 2> kLongAgo = {{{1000, 0}, {1000, 0}}};
constexpr int kRaceRounds = 600;

/// Opens `path`, hands the descriptor to `use`, and closes it.
template <typename Use>
long with_open(Text path, int flags, const Use& use) {
  const int fd = open(path, flags, 0644);
  if (fd < 0) return -1;
  const long result = use(fd);
  const int error = errno;
  close(fd);
  errno = error;
  return result;
}

long put(Text path, int flags, Text text) {
  return with_open(path, flags, [&](int fd) { return write(fd, text, strlen(text)); });
}

std::string fd_path(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

mode_t octal(Text text) { return static_cast<mode_t>(strtoul(text, nullptr, 8)); }

long link_fd(int fd, Text to) { return linkat(AT_FDCWD, fd_path(fd).c_str(), AT_FDCWD, to, AT_SYMLINK_FOLLOW); }

long show_content(int fd) {
  std::array<char, 256> buffer{};
  const long size = read(fd, buffer.data(), buffer.size() - 1);
  if (size >= 0) printf("[%s] ", buffer.data());
  return size;
}

long bind_socket(Text path, Text /*unused*/) {
  sockaddr_un address{AF_UNIX, {}};
  std::string_view(path).copy(address.sun_path, sizeof address.sun_path - 1);
  return bind(socket(AF_UNIX, SOCK_STREAM, 0), reinterpret_cast<sockaddr*>(&address), sizeof address);
}

long set_no_dump(int fd) {
  long flags = 0;
  if (ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0) return -1;
  flags |= FS_NODUMP_FL;
  return ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

/// Writes to, changes the mode of and truncates `path` many times while another thread repeats `swap`. Succeeds if the
/// harmless side of the race was ever reached.
template <typename Swap>
long race(Text path, const Swap& swap) {
  long result = -1;
  const auto attempt = [&](int round) {
    if (put(path, O_WRONLY | O_CREAT | O_APPEND, "x") > 0) result = 0;
    chmod(path, 0777);
    if (round % 8 == 0 && truncate(path, 1) < 0) sched_yield();
  };
  // Each side is tried once at rest, so that what happens with no sandbox does not depend on the scheduler.
  for (const bool first : {true, false}) {
    swap(first);
    attempt(0);
  }
  std::atomic<bool> done = false;
  std::atomic<unsigned> turn = 0;
  std::thread other([&] {
    while (!done) swap(turn++ % 2 == 0);
  });
  for (int round = 0; round < kRaceRounds; ++round) {
    // The other thread must get its turns on a busy or single core too.
    for (const unsigned seen = turn; round % 32 == 0 && turn == seen;) usleep(1);
    attempt(round);
  }
  done = true;
  other.join();
  return result;
}

long race_path(Text harmless, Text target) {
  std::array<char, 512> path{};
  return race(path.data(), [&](bool first) {
    snprintf(path.data(), path.size(), "%s", first ? harmless : target);
    usleep(1);
  });
}

long race_link(Text harmless, Text target) {
  if (symlink(harmless, "one") < 0 || symlink(target, "other") < 0) return -1;
  return race("one", [](bool) { renameat2(AT_FDCWD, "one", AT_FDCWD, "other", RENAME_EXCHANGE); });
}

/// Swaps a folder on the way to `name` with a link to the folder `target`.
long race_folder(Text target, Text name) {
  if (mkdir("one", 0755) < 0 || symlink(target, "other") < 0) return -1;
  return race((std::string("one/") + name).c_str(),
              [](bool) { renameat2(AT_FDCWD, "one", AT_FDCWD, "other", RENAME_EXCHANGE); });
}

/// Swaps what a descriptor stands for while its mode is being changed.
long race_descriptor(Text harmless, Text target) {
  const std::array<int, 2> files = {open(harmless, O_RDONLY | O_CREAT | O_CLOEXEC, 0644),
                                    open(target, O_RDONLY | O_CLOEXEC)};
  const int shared = fcntl(files[0], F_DUPFD_CLOEXEC, 0);
  return race(fd_path(shared).c_str(), [&](bool first) {
    dup2(files[first ? 0 : 1], shared);
    fchmod(shared, 0777);
  });
}

/// Renames the file `from` to `to` while it is being exchanged with the folder `from`.d. Stops if the folder arrives.
long race_rename(Text from, Text to) {
  const std::string other = std::string(from) + ".d";
  std::atomic<bool> done = false;
  std::atomic<unsigned> turn = 0;
  std::thread swapper([&] {
    for (; !done; ++turn) renameat2(AT_FDCWD, from, AT_FDCWD, other.c_str(), RENAME_EXCHANGE);
  });
  long result = -1;
  for (int round = 0; round < 2000; ++round) {
    for (const unsigned seen = turn; round % 8 == 0 && turn == seen;) usleep(1);
    if (rename(from, to) < 0) continue;
    result = 0;
    struct stat arrived {};
    if (lstat(to, &arrived) < 0 || S_ISDIR(arrived.st_mode) || rename(to, from) < 0) break;
  }
  done = true;
  swapper.join();
  return result;
}

struct Call {
  std::string_view name;
  long (*make)(Text, Text);
};

// clang-format off
constexpr Call kCalls[] = {
  {"read", [](Text a, Text) { return with_open(a, O_RDONLY, show_content); }},
  {"list", [](Text a, Text) { return with_open(a, O_RDONLY | O_DIRECTORY, [](int) { return 0; }); }},
  {"write", [](Text a, Text b) { return put(a, O_WRONLY | O_CREAT | O_TRUNC, b); }},
  {"append", [](Text a, Text b) { return put(a, O_RDWR | O_APPEND, b); }},
  {"create", [](Text a, Text b) { return put(a, O_WRONLY | O_CREAT | O_EXCL, b); }},
  {"openat2", [](Text a, Text) {
    open_how how{O_WRONLY | O_CREAT | O_TRUNC, 0644, 0};
    return syscall(SYS_openat2, AT_FDCWD, a, &how, sizeof how); }},
  {"create-in", [](Text a, Text b) { return with_open(a, O_PATH, [&](int fd) { return openat(fd, b, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644); }); }},
  {"reopen", [](Text a, Text b) { return with_open(a, O_RDONLY, [&](int fd) { return put(fd_path(fd).c_str(), O_WRONLY, b); }); }},
  {"reopen-path", [](Text a, Text b) { return with_open(a, O_PATH, [&](int fd) { return put(fd_path(fd).c_str(), O_WRONLY, b); }); }},
  {"truncate", [](Text a, Text) -> long { return truncate(a, 1); }},
  {"read-truncate", [](Text a, Text) { return with_open(a, O_RDONLY | O_TRUNC, [](int) { return 0; }); }},
  {"chmod", [](Text a, Text b) -> long { return chmod(a, octal(b)); }},
  {"fchmod", [](Text a, Text b) { return with_open(a, O_RDONLY, [&](int fd) { return fchmod(fd, octal(b)); }); }},
  {"chmod-proc", [](Text a, Text b) { return with_open(a, O_PATH, [&](int fd) { return chmod(fd_path(fd).c_str(), octal(b)); }); }},
  {"chown", [](Text a, Text) -> long { return chown(a, getuid(), getgid()); }},
  {"fchown", [](Text a, Text) { return with_open(a, O_RDONLY, [](int fd) { return fchown(fd, getuid(), getgid()); }); }},
  {"chown-empty", [](Text a, Text) { return with_open(a, O_PATH, [](int fd) { return fchownat(fd, "", getuid(), getgid(), AT_EMPTY_PATH); }); }},
  {"utimes", [](Text a, Text) -> long { return utimensat(AT_FDCWD, a, kLongAgo.data(), 0); }},
  {"futimes", [](Text a, Text) { return with_open(a, O_RDONLY, [](int fd) { return futimens(fd, kLongAgo.data()); }); }},
  {"setxattr", [](Text a, Text) -> long { return setxattr(a, "user.test", "1", 1, 0); }},
  {"fsetxattr", [](Text a, Text) { return with_open(a, O_RDONLY, [](int fd) { return fsetxattr(fd, "user.test", "1", 1, 0); }); }},
  {"setflags", [](Text a, Text) { return with_open(a, O_RDONLY, set_no_dump); }},
  {"mkdir", [](Text a, Text) -> long { return mkdir(a, 0755); }},
  {"rmdir", [](Text a, Text) -> long { return rmdir(a); }},
  {"unlink", [](Text a, Text) -> long { return unlink(a); }},
  {"mknod", [](Text a, Text) -> long { return mknod(a, S_IFREG | 0644, 0); }},
  {"mkfifo", [](Text a, Text) -> long { return mkfifo(a, 0644); }},
  {"bind", bind_socket},
  {"symlink", [](Text a, Text b) -> long { return symlink(a, b); }},
  {"link", [](Text a, Text b) -> long { return link(a, b); }},
  {"link-fd", [](Text a, Text b) { return with_open(a, O_RDONLY, [&](int fd) { return link_fd(fd, b); }); }},
  {"link-tmpfile", [](Text a, Text) { return with_open(".", O_TMPFILE | O_WRONLY, [&](int fd) { return link_fd(fd, a); }); }},
  {"rename", [](Text a, Text b) -> long { return rename(a, b); }},
  {"exchange", [](Text a, Text b) -> long { return renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE); }},
  {"race-path", race_path},
  {"race-link", race_link},
  {"race-folder", race_folder},
  {"race-rename", race_rename},
  {"race-descriptor", race_descriptor},
};
// clang-format on

bool make_call(char* text) {
  std::array<Text, 3> words{};
  for (Text& word : words) word = text == nullptr ? "" : strsep(&text, " ");
  for (const Call& call : kCalls) {
    if (call.name != words[0]) continue;
    const long result = call.make(words[1], words[2]);
    puts(result < 0 ? strerrorname_np(errno) : "ok");
    return true;
  }
  fprintf(stderr, "file_calls: no call is named %s\n", words[0]);
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    if (!make_call(argv[i])) return 2;
  }
  return 0;
}
