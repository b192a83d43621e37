#include "runtime/guest/link.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.h"
#include "base/text.h"
#include "runtime/proxy/byte_reader.h"

namespace policyc {
namespace {

constexpr size_t kFrameHeaderSize = 9;
constexpr size_t kCongestedOutbox = 128 << 10;
/// Only a peer that asks for replies and never reads them gets this far.
constexpr size_t kMaxOutbox = 2 * Link::kMaxBulk;

[[noreturn]] void reject_frame(std::string_view what) { throw Error(cat("the link to the workload broke: ", what)); }

size_t largest_payload(FrameKind kind) {
  if (kind > FrameKind::kFailed) reject_frame("an unknown kind of frame");
  if (kind == FrameKind::kJob || kind == FrameKind::kDone) return Link::kMaxBulk;
  return kind == FrameKind::kData ? Link::kMaxData : Link::kMaxText;
}

bool must_try_again() { return errno == EAGAIN || errno == EINTR; }

ssize_t write_quietly(int fd, std::string_view bytes) {
  const ssize_t sent = ::send(fd, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  return sent < 0 && errno == ENOTSOCK ? write(fd, bytes.data(), bytes.size()) : sent;
}

bool is_ready_for(int fd, short event) {
  pollfd watched{fd, event, 0};
  return poll(&watched, 1, 0) == 1 && (watched.revents & event) != 0;
}

}  // namespace

std::string big_endian(uint64_t value, size_t width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(value >> (8 * width));
  return bytes;
}

Link::Link(UniqueFd wire, End end)
    : wire_(std::move(wire)), end_(end), next_own_(kFirstConnection + (end == End::kHost ? 0 : 1)) {
  must(fcntl(wire_.get(), F_SETFL, O_NONBLOCK), "use the link");
  must(fcntl(wire_.get(), F_SETFD, FD_CLOEXEC), "use the link");
}

void Link::send(FrameKind kind, uint32_t number, std::string_view payload) {
  if (payload.size() > largest_payload(kind)) reject_frame("a message is too long for it");
  if (outbox_.size() > kMaxOutbox) reject_frame("the other end does not read");
  outbox_ += cat(static_cast<char>(kind), big_endian(number, 4), big_endian(payload.size(), 4));
  outbox_ += payload;
}

void Link::attach(uint32_t stream, UniqueFd file, Use use) {
  Stream& fresh = streams_[stream];
  fresh.blocks = (fcntl(file.get(), F_GETFL) & O_NONBLOCK) == 0;
  fresh.file = std::move(file);
  fresh.use = use;
  fresh.reads = use != Use::kSink;
  fresh.writes = use != Use::kSource;
}

void Link::open(UniqueFd socket, std::string_view destination) {
  while (streams_.contains(next_own_) || next_own_ < kFirstConnection) next_own_ += 2;  // After it has wrapped.
  send(FrameKind::kOpen, next_own_, destination);
  attach(next_own_, std::move(socket), Use::kConnection);
  next_own_ += 2;
  ++own_streams_;
}

void Link::accept(uint32_t stream, UniqueFd socket) {
  if (!socket) send(FrameKind::kClose, stream);
  attach(stream, std::move(socket), Use::kConnection);
}

void Link::expect_stream(uint32_t number) {
  if (number < kFirstConnection || is_own(number) || streams_.contains(number)) reject_frame("a bad stream number");
  if (++peer_streams_ > kMaxStreams) reject_frame("too many streams");
}

bool Link::is_congested() const { return outbox_.size() > kCongestedOutbox; }

bool Link::is_reading(uint32_t first, uint32_t last) const {
  return std::any_of(streams_.lower_bound(first), streams_.upper_bound(last),
                     [](const auto& entry) { return entry.second.file && entry.second.reads; });
}

bool Link::is_writing(uint32_t first, uint32_t last) const {
  return std::any_of(streams_.lower_bound(first), streams_.upper_bound(last),
                     [](const auto& entry) { return !entry.second.pending.empty(); });
}

void Link::read_wire() {
  inbox_.erase(0, std::exchange(parsed_, 0));
  std::array<char, 2 * kMaxData> buffer;
  const ssize_t size = read(wire_.get(), buffer.data(), buffer.size());
  if (size <= 0) {
    is_open_ = size < 0 && must_try_again();
    return;
  }
  inbox_.append(buffer.data(), size);
  received_ += size;
}

void Link::write_wire() {
  size_t done = 0;
  while (done < outbox_.size()) {
    const ssize_t sent = write_quietly(wire_.get(), std::string_view(outbox_).substr(done, 2 * kMaxData));
    if (sent < 0 && !must_try_again()) done = outbox_.size();  // Reading finds the end, after the peer's last words.
    if (sent <= 0) break;
    done += sent;
  }
  outbox_.erase(0, done);
}

bool Link::receive(Frame& frame) {
  for (;;) {
    ByteReader reader(std::string_view(inbox_).substr(parsed_));
    if (reader.left() < kFrameHeaderSize) return false;
    frame.kind = static_cast<FrameKind>(reader.number(1));
    frame.number = reader.number(4);
    const size_t size = reader.number(4);
    if (size > largest_payload(frame.kind)) reject_frame("a frame is too long");
    if (reader.left() < size) return false;
    frame.payload = reader.take(size);
    parsed_ += kFrameHeaderSize + size;
    if (frame.kind == FrameKind::kOpen) {
      settle_streams();
      expect_stream(frame.number);
    }
    if (frame.kind >= FrameKind::kOpen) return true;
    take_stream_frame(frame);
  }
}

void Link::take_stream_frame(const Frame& frame) {
  const auto found = streams_.find(frame.number);
  if (found == streams_.end() || found->second.peer_closed) reject_frame("a frame for no stream");
  Stream& stream = found->second;
  if (frame.kind == FrameKind::kData) {
    if (stream.peer_ended || frame.payload.size() > stream.room) reject_frame("more data than a stream may hold");
    stream.room -= frame.payload.size();
    if (stream.file && stream.writes) stream.pending += frame.payload;
  } else if (frame.kind == FrameKind::kCredit) {
    stream.credit += ByteReader(frame.payload).number(4);
    if (frame.payload.size() != 4 || stream.credit > kWindow) reject_frame("credit for what was not sent");
  } else if (frame.kind == FrameKind::kEnd) {
    stream.peer_ended = true;
  } else {
    stream.peer_closed = true;
    stream.reads = false;
  }
}

void Link::read_stream(uint32_t number, Stream& stream) {
  std::array<char, kMaxData> buffer;
  const ssize_t size = read(stream.file.get(), buffer.data(), std::min(buffer.size(), stream.credit));
  if (size < 0 && must_try_again() && !is_last_call(stream)) return;
  if (size > 0) {
    stream.credit -= size;
    return send(FrameKind::kData, number, {buffer.data(), static_cast<size_t>(size)});
  }
  stream.reads = false;
  // A socket pair has no reset. The proxy cuts a client short by closing without a shutdown, while the client is there.
  const bool was_dropped =
      end_ == End::kHost && !stream.saw_shutdown && !stream.peer_ended && is_ready_for(stream.file.get(), POLLHUP);
  if (stream.use != Use::kConnection || (size == 0 && !was_dropped)) return send(FrameKind::kEnd, number);
  stream.writes = false;
  stream.pending.clear();
}

void Link::write_stream(uint32_t number, Stream& stream) {
  size_t done = 0;
  while (done < stream.pending.size() && (!stream.blocks || done == 0 || is_ready_for(stream.file.get(), POLLOUT))) {
    const ssize_t sent = write_quietly(
        stream.file.get(), std::string_view(stream.pending).substr(done, stream.blocks ? PIPE_BUF : kWindow));
    if (sent < 0 && !must_try_again()) {
      stream.writes = false;
      return stream.pending.clear();
    }
    if (sent <= 0) break;
    done += sent;
  }
  stream.pending.erase(0, done);
  stream.owed += done;
  if (stream.owed < kWindow / 4) return;
  send(FrameKind::kCredit, number, big_endian(stream.owed, 4));
  stream.room += std::exchange(stream.owed, 0);
}

void Link::settle_streams() {
  for (auto entry = streams_.begin(); entry != streams_.end();) {
    auto& [number, stream] = *entry;
    if (stream.file && stream.writes && stream.pending.empty() && (stream.peer_ended || stream.peer_closed)) {
      stream.writes = false;
      const linger reset{1, 0};
      if (stream.use == Use::kConnection && stream.peer_ended) shutdown(stream.file.get(), SHUT_WR);
      if (stream.use == Use::kConnection && !stream.peer_ended)
        setsockopt(stream.file.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    }
    if (stream.file && !stream.reads && !stream.writes) {
      stream.file.reset();
      send(FrameKind::kClose, number);
    }
    if (stream.file || !stream.peer_closed) {
      ++entry;
      continue;
    }
    if (number >= kFirstConnection) --(is_own(number) ? own_streams_ : peer_streams_);
    entry = streams_.erase(entry);
  }
}

void Link::turn(std::vector<pollfd>& others, int timeout_ms) {
  const size_t before = streams_.size();
  const bool had_unsent = has_unsent();
  settle_streams();
  write_wire();
  if (streams_.size() < before || (had_unsent && !has_unsent())) timeout_ms = 0;  // The caller may be waiting for that.

  std::vector<pollfd> watched = others;
  watched.push_back({is_open_ ? wire_.get() : -1, static_cast<short>(POLLIN | (has_unsent() ? POLLOUT : 0)), 0});
  for (const auto& [number, stream] : streams_) {
    const bool wants_input = stream.reads && stream.credit > 0 && !is_congested();
    if (wants_input && is_last_call(stream)) timeout_ms = 0;
    const bool awaits_shutdown = stream.use == Use::kConnection && stream.reads && !stream.saw_shutdown;
    const int events = (wants_input ? POLLIN : 0) | (stream.pending.empty() ? 0 : POLLOUT);
    // A hang-up is reported unasked, so a stream that could not act on it is left out.
    const bool is_watched = events != 0 || (awaits_shutdown && !stream.has_hung_up);
    watched.push_back(
        {is_watched ? stream.file.get() : -1, static_cast<short>(events | (awaits_shutdown ? POLLRDHUP : 0)), 0});
  }
  if (poll(watched.data(), watched.size(), timeout_ms) < 0 && errno != EINTR) fail_to("wait for the link");
  std::copy_n(watched.begin(), others.size(), others.begin());

  const pollfd* state = &watched[others.size()];
  if ((state->revents & ~POLLOUT) != 0) read_wire();
  for (auto& [number, stream] : streams_) {
    if (((++state)->events & POLLIN) != 0 && is_last_call(stream)) {
      read_stream(number, stream);
      continue;
    }
    if (state->revents == 0) continue;
    stream.has_hung_up = (state->revents & (POLLHUP | POLLERR)) != 0;
    stream.saw_shutdown = stream.saw_shutdown || ((state->revents & POLLRDHUP) != 0 && !stream.has_hung_up);
    if ((state->events & POLLOUT) != 0 && (state->revents & ~(POLLIN | POLLRDHUP)) != 0) write_stream(number, stream);
    if ((state->events & POLLIN) != 0 && (state->revents & ~POLLOUT) != 0) read_stream(number, stream);
  }
  settle_streams();
  write_wire();
}

}  // namespace policyc
