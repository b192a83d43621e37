#include "runtime/proxy/machine.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr const char* kHostsPath = "/etc/hosts";
constexpr size_t kMaxMachineTableSize = size_t{64} << 20;

uint32_t proc_hex_number(std::string_view digits) {
  uint32_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
Address proc_hex_address(std::string_view digits) {
  std::string raw;
  for (size_t at = 0; at < digits.size(); at += 8) {
    const uint32_t word = proc_hex_number(digits.substr(at, 8));
    raw.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return Address::from_bytes(raw);
}

std::set<uint16_t> loopback_listeners_in(std::string_view table) {
  constexpr std::string_view kListening = "0A";
  std::set<uint16_t> ports;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> columns = split(line, ' ');
    if (columns.size() < 4 || columns[3] != kListening) continue;
    const std::vector<std::string_view> local = split(columns[1], ':');
    if (local.size() != 2) continue;
    const Address address = proc_hex_address(local[0]);
    if (address.is_loopback() || address == Address{} || address == Address::v4(0, 0, 0, 0))
      ports.insert(static_cast<uint16_t>(proc_hex_number(local[1])));
  }
  return ports;
}

template <typename Raw>
Address address_from_raw(const Raw& raw) {
  return Address::from_bytes({reinterpret_cast<const char*>(&raw), sizeof raw});
}

}  // namespace

std::vector<HostsEntry> parse_hosts_file(std::string_view text) {
  std::vector<HostsEntry> entries;
  for (const std::string_view whole_line : split(text, '\n')) {
    std::string line(trim(whole_line.substr(0, whole_line.find('#'))));
    std::ranges::replace(line, '\t', ' ');
    const std::vector<std::string_view> words = split(line, ' ');
    const auto address = words.empty() ? std::nullopt : Address::parse(words.front());
    for (size_t i = 1; address && i < words.size(); ++i) {
      if (auto name = Host::parse(words[i]); name && !name->address()) entries.push_back({*address, std::move(*name)});
    }
  }
  return entries;
}

void HostsFile::refresh() {
  struct stat status {};
  stat(kHostsPath, &status);
  std::string stamp = cat(status.st_ino, ' ', status.st_size, ' ', status.st_ctim.tv_sec, ' ', status.st_ctim.tv_nsec);
  if (stamp == stamp_) return;
  const auto text = read_file(kHostsPath, kMaxMachineTableSize);
  entries_ = parse_hosts_file(text ? std::string_view(*text) : "");
  stamp_ = text ? std::move(stamp) : "";
}

std::vector<Address> HostsFile::addresses_of(const Host& name) {
  refresh();
  std::vector<Address> addresses;
  for (const HostsEntry& entry : entries_) {
    if (entry.name == name) addresses.push_back(entry.address);
  }
  return addresses;
}

std::vector<Host> HostsFile::names_of(const Address& address) {
  refresh();
  std::vector<Host> names;
  for (const HostsEntry& entry : entries_) {
    if (entry.address == address) names.push_back(entry.name);
  }
  return names;
}

std::optional<Address> address_in(const sockaddr* socket_address) {
  if (socket_address == nullptr) return std::nullopt;
  if (socket_address->sa_family == AF_INET) {
    return address_from_raw(reinterpret_cast<const sockaddr_in*>(socket_address)->sin_addr);
  }
  if (socket_address->sa_family != AF_INET6) return std::nullopt;
  return address_from_raw(reinterpret_cast<const sockaddr_in6*>(socket_address)->sin6_addr);
}

std::vector<Address> own_addresses() {
  ifaddrs* interfaces = nullptr;
  must(getifaddrs(&interfaces), "list this machine's addresses");
  std::vector<Address> addresses;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    if (const auto address = address_in(entry->ifa_addr)) addresses.push_back(*address);
  }
  freeifaddrs(interfaces);
  return addresses;
}

std::string own_host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

bool table_has_loopback_listener(std::string_view table, uint16_t port) {
  return loopback_listeners_in(table).contains(port);
}

bool has_loopback_listener(uint16_t port) { return loopback_listeners().contains(port); }

std::set<uint16_t> loopback_listeners() {
  std::set<uint16_t> ports;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    if (const auto table = read_file(path, kMaxMachineTableSize)) ports.merge(loopback_listeners_in(*table));
  }
  return ports;
}

}  // namespace policyc
