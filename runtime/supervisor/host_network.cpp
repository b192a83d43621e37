#include "runtime/supervisor/host_network.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "runtime/sandbox/network.h"
#include "runtime/sandbox/process_tree.h"
#include "runtime/supervisor/redirect.h"

namespace policyc {
namespace {

constexpr size_t kMaxKeptSockets = 512;
constexpr size_t kMaxSocketTableBytes = 64 << 20;

ino_t inode_of(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void add_open_files(const std::string& folder, std::multiset<std::string>& files) {
  const Result<std::vector<FolderEntry>> entries = disk().list(folder);
  if (!entries) return;
  for (const FolderEntry& entry : *entries) {
    if (const Result<std::string> target = disk().read_link(folder + entry.name)) files.insert(*target);
  }
}

/// The sockets of this machine that listen on `port`. Nothing if that cannot be told.
std::optional<std::vector<ino_t>> listeners_on(uint16_t port) {
  constexpr std::string_view kListening = "0A";
  std::vector<ino_t> inodes;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    const Result<std::string> text = read_file(table, kMaxSocketTableBytes);
    if (!text && text.error() == ENOENT) continue;
    if (!text) return std::nullopt;
    for (const std::string_view line : split(*text, '\n')) {
      const std::vector<std::string_view> fields = split(line, ' ');
      if (fields.size() < 10 || fields[3] != kListening) continue;
      if (std::strtoul(fields[1].data() + fields[1].find(':') + 1, nullptr, 16) != port) continue;
      inodes.push_back(std::strtoul(fields[9].data(), nullptr, 10));
    }
  }
  return inodes;
}

/// Over TCP, each DNS message follows its length.
void relay_name_queries(const UniqueFd& listener, uint16_t dns_port) {
  const timeval patience{10, 0};
  const auto be_patient = [&](const UniqueFd& fd) {
    setsockopt(fd.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  };
  be_patient(listener);
  const UniqueFd client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  const UniqueFd stub(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(dns_port), {htonl(INADDR_LOOPBACK)}};
  if (!client || connect(stub.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) return;
  be_patient(client);
  be_patient(stub);
  std::array<uint8_t, 4096> message{};
  while (recv(client.get(), message.data(), 2, MSG_WAITALL) == 2) {
    ssize_t size = message[0] << 8 | message[1];
    if (size > static_cast<ssize_t>(message.size()) || recv(client.get(), message.data(), size, MSG_WAITALL) != size)
      return;
    if (send(stub.get(), message.data(), size, 0) < 0) return;
    size = recv(stub.get(), &message[2], message.size() - 2, 0);
    message[0] = static_cast<uint8_t>(size >> 8);
    message[1] = static_cast<uint8_t>(size);
    if (size < 0 || send(client.get(), message.data(), size + 2, MSG_NOSIGNAL) < 0) return;
  }
}

}  // namespace

Reply HostNetwork::make_socket(const Call& call) {
  const int family = call.int_arg(0);
  const int type = call.int_arg(1);
  const int error = call.borrow(-1).error();
  const bool can_borrow = error == EBADF;
  const bool is_ip = family == AF_INET || family == AF_INET6;
  if (!is_ip && can_borrow) return Reply::leave_to_landlock();  // Every argument is in a register.

  UniqueFd made(socket(family, type | SOCK_CLOEXEC, call.int_arg(2)));
  if (!made || (is_ip && !tie_to_loopback(made.get()))) return Reply::failure(errno);
  if (!can_borrow) {
    const std::lock_guard lock(lock_);
    if (kept_.size() == kMaxKeptSockets) kept_.pop_front();
    kept_.push_back({inode_of(made.get()), UniqueFd(fcntl(made.get(), F_DUPFD_CLOEXEC, 0))});
  }
  return Reply::opened(std::move(made), (type & SOCK_CLOEXEC) != 0);
}

Result<UniqueFd> HostNetwork::find_socket(const Call& call, int fd) {
  Result<UniqueFd> borrowed = call.borrow(fd);
  if (borrowed || borrowed.error() == EBADF) return borrowed;
  const Result<UniqueFd> handle = call.locate(fd);
  if (!handle) return Errno{handle.error()};
  const ino_t inode = inode_of(handle->get());
  if (inode == 0) return Errno{ENOTSOCK};
  const std::lock_guard lock(lock_);
  const auto kept = std::ranges::find(kept_, inode, &KeptSocket::inode);
  if (kept == kept_.end()) return Errno{EISCONN};  // It was let go when it was connected.
  return UniqueFd(fcntl(kept->socket.get(), F_DUPFD_CLOEXEC, 0));
}

void HostNetwork::let_go(int socket) {
  const ino_t inode = inode_of(socket);
  const std::lock_guard lock(lock_);
  std::erase_if(kept_, [inode](const KeptSocket& kept) { return kept.inode == inode; });
}

void HostNetwork::let_go_of_closed() {
  const std::lock_guard lock(lock_);
  if (kept_.empty()) return;
  // One descriptor of each is the kept one. Another thread holds a new socket until its caller has it, so this process
  // is looked at first.
  std::multiset<std::string> own;
  add_open_files("/proc/self/fd/", own);
  std::multiset<std::string> held;
  for (const pid_t pid : command_processes()) add_open_files(cat("/proc/", pid, "/fd/"), held);
  std::erase_if(kept_, [&](const KeptSocket& kept) {
    const std::string name = cat("socket:[", kept.inode, ']');
    return own.count(name) <= 1 && !held.contains(name);
  });
}

void HostNetwork::note_server(int socket, uint16_t port) {
  const std::lock_guard lock(lock_);
  servers_.emplace(port, inode_of(socket));
}

bool HostNetwork::is_own_server(uint16_t port) const {
  const std::lock_guard lock(lock_);
  const auto first = servers_.lower_bound({port, 0});
  if (first == servers_.end() || first->first != port) return false;
  // The port may have passed to another program since, or be shared with one on another address.
  const std::optional<std::vector<ino_t>> inodes = listeners_on(port);
  return inodes && !inodes->empty() && std::ranges::all_of(*inodes, [&](ino_t inode) {
           return servers_.contains({port, inode});
         });
}

int HostNetwork::connect_to_name_server(const Call& call, int socket) const {
  UniqueFd listener = listen_on_loopback();
  const uint16_t port = port_of(listener.get());
  if (!listener) return errno;
  try {
    std::thread(relay_name_queries, std::move(listener), dns_port_).detach();
  } catch (const std::system_error&) {
    return EAGAIN;
  }
  return connect_for(call, socket, loopback_address_for(socket, {}, port)) < 0 ? errno : 0;
}

}  // namespace policyc
