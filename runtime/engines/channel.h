// Messages between the launcher, outside, and the supervisor, inside.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/unique_fd.h"
#include "state/denial.h"

namespace policyc {

enum class Topic : uint8_t {

  kSignal,    ///< To the supervisor: pass `number` on to the command.
  kOpenDoor,  ///< `files` are one to close when it is done, and the door's socket.
  kPublish,   ///< A server listens on the listed port `number`. `files` has one to close when it is published.
  kForward,   ///< `files` has a socket that listens inside, whose clients mean the address that they dialled.
  kDenial,    ///< `text` is a packed denial.
  kStopped,   ///< The command was stopped by the signal `number`.
  kNotice,    ///< `text` is for the person.
  kEnded,     ///< `number` is the command's wait status.
  kFailed,    ///< The sandbox could not be set up, for the reason in `text`.
};

struct Message {
  Topic topic;
  int number = 0;
  std::string text;
  std::vector<UniqueFd> files;
};

class Channel {
 public:
  static std::pair<Channel, Channel> make_pair();

  int fd() const { return socket_.get(); }
  void close() { socket_.reset(); }

  /// Safe from any thread. A message to an end that has gone is dropped.
  void send(const Message& message) const;
  /// As `send`, but drops the message rather than wait for an end that is not reading.
  void offer(const Message& message) const;
  /// Waits for a message. Nothing once the other end has gone.
  std::optional<Message> receive() const;

 private:
  explicit Channel(int socket) : socket_(socket) {}

  void transmit(const Message& message, int flags) const;

  UniqueFd socket_;
};

std::string pack(const Denial& denial);
Denial unpack_denial(std::string_view text);

}  // namespace policyc
