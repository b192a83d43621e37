#include "runtime/proxy/pump.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <atomic>
#include <boost/asio/post.hpp>
#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"

namespace policyc::proxy {
namespace {

/// Pipes count towards a quota that the command shares. Streams beyond these are copied.
constexpr int kMaxSplicePipes = 4;
constexpr int kSplicePipeSize = 1 << 20;
constexpr size_t kSpliceLength = size_t{1} << 20;

enum class PumpState : uint8_t { kWantsInput, kWantsRoom, kHasMore, kEnded };

/// Takes from `from` only what `to` has accepted, so that nothing has to be kept.
PumpState copy_some(int from, int to) {
  char buffer[kRelayBufferSize];
  const ssize_t seen = recv(from, buffer, sizeof buffer, MSG_PEEK);
  if (seen < 0 && errno == EAGAIN) return PumpState::kWantsInput;
  if (must(seen, "read from a tunnel") == 0) return PumpState::kEnded;
  const ssize_t sent = send(to, buffer, static_cast<size_t>(seen), MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN ? PumpState::kWantsRoom : PumpState::kEnded;
  if (recv(from, buffer, static_cast<size_t>(sent), MSG_TRUNC) != sent) throw Error("a tunnel lost its place");
  if (sent < seen) return PumpState::kWantsRoom;
  return static_cast<size_t>(seen) == sizeof buffer ? PumpState::kHasMore : PumpState::kWantsInput;
}

struct PipeEnds {
  UniqueFd in;
  UniqueFd out;
};

/// A pipe on loan from the thread's few. Making one for each burst would cost more than splicing saves.
class SplicePipe {
 public:
  SplicePipe() {
    if (++on_loan_ > kMaxSplicePipes) return;
    if (!spare().empty()) {
      ends = std::move(spare().back());
      spare().pop_back();
    } else if (int made[2]; pipe2(made, O_CLOEXEC | O_NONBLOCK) == 0) {
      ends = {UniqueFd(made[1]), UniqueFd(made[0])};
      fcntl(ends.in.get(), F_SETPIPE_SZ, kSplicePipeSize);  // A smaller one is only slower.
    }
  }
  ~SplicePipe() { --on_loan_; }
  SplicePipe(const SplicePipe&) = delete;
  SplicePipe& operator=(const SplicePipe&) = delete;

  /// Only when it is empty, or the next stream would get this one's bytes.
  void give_back() { spare().push_back(std::move(ends)); }

  PipeEnds ends;

 private:
  static std::vector<PipeEnds>& spare() {
    thread_local std::vector<PipeEnds> pipes;
    return pipes;
  }

  static inline std::atomic<int> on_loan_ = 0;
};

/// Moves pages without copying them, until `from` pauses. False if `to` takes no more.
Task<bool> splice_burst(Socket& from, Socket& to) {
  SplicePipe pipe;
  if (!pipe.ends.in) co_return true;
  for (size_t moved = 0;;) {
    ssize_t held = splice(from.native_handle(), nullptr, pipe.ends.in.get(), nullptr, kSpliceLength, SPLICE_F_NONBLOCK);
    // `copy_some` tells a pause from the end or from urgent data, and carries on where splice is forbidden.
    if (held == 0 || (held < 0 && (errno == EAGAIN || errno == EINVAL || errno == ENOSYS || errno == EPERM))) break;
    moved += static_cast<size_t>(must(held, "read from a tunnel"));
    while (held > 0) {
      const ssize_t sent = splice(pipe.ends.out.get(), nullptr, to.native_handle(), nullptr, static_cast<size_t>(held),
                                  SPLICE_F_NONBLOCK);
      if (sent < 0 && errno != EAGAIN) co_return false;
      if (sent > 0) held -= sent;
      if (held > 0) co_await to.async_wait(Socket::wait_write, asio::use_awaitable);
    }
    if (moved < kSpliceLength) continue;
    moved = 0;
    co_await asio::post(from.get_executor(), asio::use_awaitable);  // Other sessions get their turn.
  }
  pipe.give_back();
  co_return true;
}

}  // namespace

Task<> pump(Peer& from, Peer& to) {
  bool open = co_await to.send(from.inbox);
  std::string().swap(from.inbox);
  from.socket.non_blocking(true);
  to.socket.non_blocking(true);
  for (bool is_bulk = false; open;) {
    if (is_bulk) open = co_await splice_burst(from.socket, to.socket);
    if (!open) break;
    const PumpState state = copy_some(from.socket.native_handle(), to.socket.native_handle());
    if (state == PumpState::kEnded) break;
    is_bulk = is_bulk || state == PumpState::kHasMore;
    if (state == PumpState::kWantsRoom) {
      co_await to.socket.async_wait(Socket::wait_write, asio::use_awaitable);
    } else {
      co_await from.socket.async_wait(Socket::wait_read, asio::use_awaitable);
    }
  }
  to.finish();
}

}  // namespace policyc::proxy
