#include "runtime/engines/channel.h"

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxMessageText = 65536;
constexpr size_t kMaxMessageFiles = 2;

struct Envelope {
  int topic;
  int number;
};

struct alignas(cmsghdr) FileSpace {
  std::array<char, CMSG_SPACE(kMaxMessageFiles * sizeof(int))> bytes;
};

}  // namespace

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Channel(ends[0]), Channel(ends[1])};
}

void Channel::send(const Message& message) const { transmit(message, 0); }

void Channel::offer(const Message& message) const { transmit(message, MSG_DONTWAIT); }

void Channel::transmit(const Message& message, int flags) const {
  Envelope envelope{static_cast<int>(message.topic), message.number};
  std::array<iovec, 2> parts{
      {{&envelope, sizeof envelope},
       {const_cast<char*>(message.text.data()), std::min(message.text.size(), kMaxMessageText)}}};
  msghdr header{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  FileSpace space{};
  if (const size_t count = std::min(message.files.size(), kMaxMessageFiles); count > 0) {
    header.msg_control = &space;
    header.msg_controllen = CMSG_SPACE(count * sizeof(int));
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    for (size_t i = 0; i < count; ++i) {
      const int fd = message.files[i].get();
      std::memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
    }
  }
  while (sendmsg(socket_.get(), &header, flags | MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::optional<Message> Channel::receive() const {
  Envelope envelope{};
  // On the stack, each of its pages would be touched.
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kMaxMessageText>>();
  std::array<char, kMaxMessageText>& text = *buffer;
  std::array<iovec, 2> parts{{{&envelope, sizeof envelope}, {text.data(), text.size()}}};
  FileSpace space{};
  msghdr header{
      .msg_iov = parts.data(), .msg_iovlen = parts.size(), .msg_control = &space, .msg_controllen = sizeof space};
  ssize_t size = 0;
  // A peer that ends with messages unread gives one ECONNRESET, and what it sent still follows.
  while ((size = recvmsg(socket_.get(), &header, MSG_CMSG_CLOEXEC)) < 0 && (errno == EINTR || errno == ECONNRESET)) {
  }
  if (size < static_cast<ssize_t>(sizeof envelope)) return std::nullopt;

  Message message{static_cast<Topic>(envelope.topic), envelope.number,
                  std::string(text.data(), size - sizeof envelope)};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
    for (size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + offset, sizeof fd);
      message.files.emplace_back(fd);
    }
  }
  return message;
}

std::string pack(const Denial& denial) {
  return cat(static_cast<char>(denial.kind), denial.rule, '\0', denial.source, '\0', denial.remedy, '\0',
             denial.target);
}

Denial unpack_denial(std::string_view text) {
  Denial denial{static_cast<DenialKind>(text.at(0))};
  text.remove_prefix(1);
  for (std::string* field : {&denial.rule, &denial.source, &denial.remedy}) {
    *field = text.substr(0, text.find('\0'));
    text.remove_prefix(std::min(field->size() + 1, text.size()));
  }
  denial.target = text;
  return denial;
}

}  // namespace policyc
