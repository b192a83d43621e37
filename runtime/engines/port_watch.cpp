#include "runtime/engines/port_watch.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "runtime/proxy/machine.h"
#include "runtime/sandbox/network.h"
#include "runtime/supervisor/doorkeeper.h"
#include "runtime/supervisor/redirect.h"

namespace policyc {
namespace {

constexpr std::chrono::milliseconds kCensusInterval(25);
/// A server that starts as a connection closes leaves the census as it was.
constexpr std::chrono::milliseconds kLookInterval(1000);

Ports published_ports(const Policy& policy) {
  Ports ports;
  for (const Rule& rule : policy.settings.network.listen) ports.insert(parse_port(rule.text).value());
  return ports;
}

/// How many TCP sockets the sandbox has. That takes microseconds, while listing them walks the whole machine's table.
std::string tcp_census() {
  std::string counts;
  for (const char* path : {"/proc/net/sockstat", "/proc/net/sockstat6"}) {
    const Result<std::string> text = read_file(path, 4096);
    if (!text) continue;
    for (const std::string_view line : split(*text, '\n')) {
      if (line.starts_with("TCP")) counts += line.substr(0, line.find(" orphan"));
    }
  }
  return counts;
}

}  // namespace

Ports ports_to_forward(const Policy& policy, const Doors& doors) {
  Ports ports;
  bool allows_all_of_loopback = false;
  for (const HostRule& rule : policy.network.allow_rules()) {
    const bool is_loopback = rule.kind == HostRule::Kind::kLocalhost ||
                             (rule.kind == HostRule::Kind::kRange && rule.range.first.is_loopback());
    if (rule.port != kAnyPort) {
      ports.insert(rule.port);
    } else if (is_loopback) {
      allows_all_of_loopback = true;
    } else {
      ports.insert({22, 80, 443});  // A command cannot listen on these, so taking them costs it nothing.
    }
  }
  if (allows_all_of_loopback) ports.merge(loopback_listeners());
  for (const uint16_t port : published_ports(policy)) ports.erase(port);
  ports.merge(doors.served_ports());
  return ports;
}

PortWatch::PortWatch(const Policy& policy, const Ports& forwarded, uint16_t proxy_port, const Channel& launcher)
    : launcher_(launcher),
      proxy_ports_(forwarded),
      published_(published_ports(policy)),
      next_census_(Clock::now() + kCensusInterval) {
  proxy_ports_.insert(proxy_port);
  if (!forwarded.empty()) take_every_address();
  for (const uint16_t port : forwarded) {
    if (port == proxy_port) continue;
    Message message{Topic::kForward};
    if (!message.files.emplace_back(listen_on_loopback(port))) fail_to(cat("listen on port ", port, " for the proxy"));
    launcher.send(message);
  }
}

int PortWatch::tick() {
  if (const Clock::time_point now = Clock::now(); now >= next_census_) {
    next_census_ = now + kCensusInterval;
    if (std::string census = tcp_census(); census != last_census_ || now >= next_look_) {
      last_census_ = std::move(census);
      next_look_ = now + kLookInterval;
      look_for_servers();
    }
    is_door_open_ = door_ && socket_option(door_.get(), SO_ACCEPTCONN) == 1;
  }
  return static_cast<int>(kCensusInterval.count());
}

void PortWatch::look_for_servers() {
  for (const uint16_t port : loopback_listeners()) {
    if (proxy_ports_.contains(port)) continue;
    if (!door_) {
      door_ = UniqueFd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
      Message message{Topic::kOpenDoor};
      // Nobody waits for the first of the two to close.
      for (int i = 0; i < 2; ++i) message.files.emplace_back(fcntl(door_.get(), F_DUPFD_CLOEXEC, 0));
      launcher_.offer(message);
    }
    if (published_.contains(port)) launcher_.offer({Topic::kPublish, port});
  }
}

void PortWatch::answer_visitor() const {
  const UniqueFd visitor(accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (visitor) serve_door_visitor(visitor, [this](uint16_t port) { return !proxy_ports_.contains(port); });
}

}  // namespace policyc
