// Messages and byte streams over one descriptor, for both ends. A frame is a kind (1 byte), a number (4), a size (4)
// and that many bytes. A stream gets only as much as it has room for, so a stalled one blocks no other, and the memory
// that a peer can tie up is bounded. Anything unexpected throws.
#pragma once

#include <poll.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"

namespace policyc {

inline constexpr uint32_t kLinkVersion = 1;

enum class FrameKind : uint8_t {
  kData,    ///< For the stream `number`, as are the next three.
  kCredit,  ///< Four bytes: how many more it may be sent.
  kEnd,     ///< No more data comes.
  kClose,   ///< The sender's last word on it. Without `kEnd` before, it was cut short.
  kOpen,    ///< A new stream to: the proxy (no bytes), an address and port (16 + 2), or the guest's port (2).

  kHello,    ///< From the guest, first: `number` is `kLinkVersion`.
  kJob,      ///< From the host.
  kStarted,  ///< From the guest.
  kSignal,   ///< From the host: `number`, with one byte, a `SignalTarget`.
  kWindow,   ///< From the host: the terminal's rows and columns, as the halves of `number`.
  kName,     ///< A DNS query from the guest, or the answer.
  kNotice,   ///< From the guest, for the person.
  kLimit,    ///< From the guest: a limit, such as "memory", was hit.
  kEnded,    ///< From the guest: no process is left, and `number` is the command's wait status.
  kDone,     ///< From the guest, last: what `GuestHooks::after` returned.
  kFailed,   ///< From the guest, last: why.
};

enum class SignalTarget : uint8_t { kCommand, kGroup, kAll };

struct Frame {
  FrameKind kind;
  uint32_t number = 0;
  std::string payload;
};

/// `value` as `width` big-endian bytes.
std::string big_endian(uint64_t value, size_t width);

class Link {
 public:
  static constexpr size_t kWindow = 256 << 10;
  static constexpr size_t kMaxStreams = 256;  ///< That each end may have opened.
  static constexpr size_t kMaxData = 32 << 10;
  static constexpr size_t kMaxText = 4096;
  static constexpr size_t kMaxBulk = 16 << 20;  ///< For `kJob` and `kDone`.
  /// Lower numbers are the standard streams, which both ends attach without a `kOpen`.
  static constexpr uint32_t kFirstConnection = 4;

  enum class End : uint8_t { kHost, kGuest };
  enum class Use : uint8_t {
    kSource,  ///< Only read, and only after `poll`, so it may be a blocking descriptor.
    kSink,    ///< Only written. A blocking one gets small pieces.
    kConnection,
  };

  Link(UniqueFd wire, End end);

  void send(FrameKind kind, uint32_t number = 0, std::string_view payload = {});
  void attach(uint32_t stream, UniqueFd file, Use use);
  /// From now on a source ends as soon as it has nothing to give. Not every kernel tells when a terminal is deserted.
  void exhaust_sources() { exhausts_sources_ = true; }
  /// Starts a stream for a non-blocking socket. Only if `can_open`.
  void open(UniqueFd socket, std::string_view destination);
  /// Answers a `kOpen`, before the next `receive`. With no socket, the stream is cut short.
  void accept(uint32_t stream, UniqueFd socket);
  bool can_open() const { return own_streams_ < kMaxStreams; }

  /// Waits until the link, a stream or one of `others` is ready, and moves what can be moved.
  void turn(std::vector<pollfd>& others, int timeout_ms);
  /// The next message that has arrived; false if there is none. Stream frames before it are acted on.
  bool receive(Frame& frame);

  bool is_open() const { return is_open_; }
  bool is_congested() const;
  bool has_unsent() const { return !outbox_.empty(); }
  /// Whether a stream numbered in [first, last] has yet to be read to its end, or holds data for its descriptor.
  bool is_reading(uint32_t first, uint32_t last = UINT32_MAX) const;
  bool is_writing(uint32_t first, uint32_t last = UINT32_MAX) const;
  uint64_t bytes_received() const { return received_; }

 private:
  struct Stream {
    UniqueFd file;
    Use use = Use::kConnection;
    bool blocks = false;
    std::string pending;
    size_t credit = kWindow;  ///< What the peer has room for.
    size_t room = kWindow;    ///< What the peer may still send.
    size_t owed = 0;          ///< Written, and not yet credited.
    bool reads = true;
    bool writes = true;
    bool saw_shutdown = false;
    bool has_hung_up = false;
    bool peer_ended = false;
    bool peer_closed = false;
  };

  bool is_own(uint32_t stream) const { return (stream % 2 == 0) == (end_ == End::kHost); }
  bool is_last_call(const Stream& stream) const { return exhausts_sources_ && stream.use == Use::kSource; }
  void read_wire();
  void write_wire();
  void take_stream_frame(const Frame& frame);
  void expect_stream(uint32_t number);
  void read_stream(uint32_t number, Stream& stream);
  void write_stream(uint32_t number, Stream& stream);
  void settle_streams();

  UniqueFd wire_;
  End end_;
  bool is_open_ = true;
  bool exhausts_sources_ = false;
  std::string inbox_;
  size_t parsed_ = 0;
  std::string outbox_;
  uint64_t received_ = 0;
  std::map<uint32_t, Stream> streams_;
  uint32_t next_own_;
  size_t own_streams_ = 0;
  size_t peer_streams_ = 0;
};

}  // namespace policyc
