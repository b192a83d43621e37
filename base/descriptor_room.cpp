#include "base/descriptor_room.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.h"
#include "base/text.h"

namespace policyc {

void require_descriptor_room() {
  constexpr int kNeeded = 32;
  rlimit limit{};
  must(getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  const int allowed = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
  // The highest numbers are nearly always free, which one call shows.
  std::array<pollfd, kNeeded> highest{};
  for (int i = 0; i < kNeeded; ++i) highest.at(i).fd = allowed - 1 - i;
  const auto is_free = [](const pollfd& entry) { return entry.revents == POLLNVAL; };
  if (poll(highest.data(), highest.size(), 0) == kNeeded && std::ranges::all_of(highest, is_free)) return;
  int room = 0;
  for (int fd = 0; fd < allowed && room < kNeeded; ++fd) room += fcntl(fd, F_GETFD) < 0 ? 1 : 0;
  if (room == kNeeded) return;
  throw Error(cat("only ", room, " more files may be opened, and ", kNeeded, " are needed; raise the limit of ",
                  allowed, " with ulimit -n"));
}

}  // namespace policyc
