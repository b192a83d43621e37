#include "runtime/proxy/door.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "base/file_view.h"
#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

/// The parts of a message that holds one byte and at most one descriptor.
struct DoorPacket {
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> space{};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1, .msg_control = space.data(), .msg_controllen = space.size()};
};

UniqueFd open_door_folder(const std::string& path) { return open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY); }

/// By descriptor, since the folder's path may be longer than an address can hold.
sockaddr_un door_address(const UniqueFd& folder, const std::string& name) {
  sockaddr_un address{AF_UNIX};
  cat(path_through(folder), '/', name).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

/// Removes the doors of runs that were killed. A draft is a dead run's unless its maker has the folder locked, as the
/// caller has while it keeps the result. A command may hold the lock too, so the wait is short.
UniqueFd clear_dead_doors(const Doors& doors) {
  UniqueFd folder = open_without_links(AT_FDCWD, doors.folder, O_RDONLY | O_DIRECTORY);
  const bool is_alone = flock(folder.get(), LOCK_EX | LOCK_NB) == 0;
  if (const Result<std::vector<FolderEntry>> entries = is_alone ? disk().list(doors.folder) : Errno{}) {
    for (const FolderEntry& entry : *entries) {
      if (entry.name.starts_with('.')) unlinkat(folder.get(), entry.name.c_str(), 0);
    }
  }
  for (int tries = 0; tries < 250 && flock(folder.get(), LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK; ++tries)
    usleep(1000);
  for (const std::string& name : doors.names()) doors.knock(name, {DoorRequest::Kind::kListPorts});
  return folder;
}

}  // namespace

void send_door_answer(int visitor, const DoorAnswer& answer) {
  DoorPacket packet;
  packet.byte = answer.yes ? 1 : 0;
  if (const int fd = answer.connection.get(); fd >= 0) {
    cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  } else {
    packet.header.msg_controllen = 0;
  }
  sendmsg(visitor, &packet.header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void send_door_ports(int visitor, const std::vector<uint16_t>& ports) {
  send(visitor, ports.data(), ports.size() * sizeof(uint16_t), MSG_DONTWAIT | MSG_NOSIGNAL);
}

DoorAnswer receive_door_answer(int door) {
  DoorPacket packet;
  if (recvmsg(door, &packet.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1) return {};
  int fd = -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len >= CMSG_LEN(sizeof fd)) {
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  }
  return {packet.byte == 1, UniqueFd(fd)};
}

std::vector<std::string> Doors::names() const {
  std::vector<std::string> found;
  const Result<std::vector<FolderEntry>> entries = disk().list(folder);
  if (!entries) return found;
  for (const FolderEntry& entry : *entries) {
    if (!entry.name.starts_with('.')) found.insert(entry.name == own ? found.begin() : found.end(), entry.name);
  }
  return found;
}

UniqueFd Doors::knock(const std::string& name, const DoorRequest& request) const {
  const UniqueFd place = open_door_folder(folder);
  UniqueFd door(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!place || !door) return {};
  const sockaddr_un address = door_address(place, name);
  if (connect(door.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) {
    if (errno == ECONNREFUSED) unlinkat(place.get(), name.c_str(), 0);
    return {};
  }
  if (send(door.get(), &request, sizeof request, MSG_NOSIGNAL) < 0) return {};
  return door;
}

std::set<uint16_t> Doors::served_ports() const {
  constexpr int kPatienceMs = 250;
  std::set<uint16_t> served;
  for (const std::string& name : names()) {
    const UniqueFd door = knock(name, {DoorRequest::Kind::kListPorts});
    pollfd watched{door.get(), POLLIN, 0};
    if (!door || poll(&watched, 1, kPatienceMs) <= 0) continue;
    std::array<uint16_t, 64> ports{};
    const ssize_t size = recv(door.get(), ports.data(), sizeof ports, MSG_DONTWAIT);
    if (size > 0) served.insert(ports.begin(), ports.begin() + size / sizeof(uint16_t));
  }
  return served;
}

OwnDoor::OwnDoor(const Doors& doors, const UniqueFd& socket) : name_(doors.own) {
  const std::string action = cat("make a socket in ", printable(doors.folder));
  mkdir(doors.folder.c_str(), 0700);
  folder_ = open_door_folder(doors.folder);
  if (!folder_) fail_to(action);
  const UniqueFd lock = clear_dead_doors(doors);
  // Until it listens it would pass for a dead run's, so it starts under a name that visitors skip.
  const std::string draft = '.' + name_;
  const sockaddr_un address = door_address(folder_, draft);
  unlinkat(folder_.get(), draft.c_str(), 0);
  must(bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), action);
  must(listen(socket.get(), SOMAXCONN), action);
  must(renameat(folder_.get(), draft.c_str(), folder_.get(), name_.c_str()), action);
}

OwnDoor::~OwnDoor() { unlinkat(folder_.get(), name_.c_str(), 0); }

}  // namespace policyc
