// Makes the calls that would get round a supervisor which watches only `connect` and its own seccomp listener.
// Prints "ok" or the name of the errno.
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

long install_listener() {
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  sock_fprog program{1, &allow};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
}

long send_with_fast_open(const char* port) {
  sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(strtoul(port, nullptr, 10))), {htonl(INADDR_LOOPBACK)}, {}};
  return sendto(socket(AF_INET, SOCK_STREAM, 0), "x", 1, MSG_FASTOPEN, reinterpret_cast<sockaddr*>(&address),
                sizeof address);
}

long send_from_socket_pair(std::string_view path) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair.data()) < 0) return -1;
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return sendto(pair[0], "x", 1, 0, reinterpret_cast<sockaddr*>(&address), sizeof address);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view door = argc > 1 ? argv[1] : "";
  long result = 0;
  if (door == "listener") {
    result = install_listener();
  } else if (door == "fast-open" && argc == 3) {
    result = send_with_fast_open(argv[2]);
  } else if (door == "datagram" && argc == 3) {
    result = send_from_socket_pair(argv[2]);
  } else {
    fputs("usage: side_doors listener | fast-open PORT | datagram PATH\n", stderr);
    return 2;
  }
  puts(result < 0 ? strerrorname_np(errno) : "ok");
  return 0;
}
