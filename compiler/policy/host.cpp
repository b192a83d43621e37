#include "compiler/policy/host.h"

#include <arpa/inet.h>
#include <idn2.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxNameLength = 253;
constexpr size_t kMaxLabelLength = 63;
constexpr size_t kMaxUnicodeNameLength = 1024;

/// An IPv6 range whose addresses carry an IPv4 address at `offset`.
struct V4Wrapper {
  AddressRange range;
  size_t offset;
};

constexpr V4Wrapper kV4Wrappers[] = {
    {{{{0x00, 0x64, 0xff, 0x9b}}, 96}, 12},              // NAT64
    {{{{0x00, 0x64, 0xff, 0x9b, 0x00, 0x01}}, 48}, 12},  // NAT64 for local use
    {{{{0x20, 0x02}}, 16}, 2},                           // 6to4
    {{{{0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}}, 96}, 12},  // IPv4-translated
    {{{}, 96}, 12},                                      // IPv4-compatible
};

bool consists_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

std::optional<std::string> to_ascii_name(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return ascii_lower(text);
  char* converted = nullptr;
  if (idn2_to_ascii_8z(std::string(text).c_str(), &converted, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) != IDN2_OK) {
    return std::nullopt;
  }
  std::string name = ascii_lower(converted);
  idn2_free(converted);
  return name;
}

bool is_valid_host_name(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameLength) return false;
  if (name.front() == '.' || name.back() == '.' || name.find("..") != std::string_view::npos) return false;
  return std::ranges::all_of(split(name, '.'), [](std::string_view label) {
    return label.size() <= kMaxLabelLength && consists_of(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
  });
}

/// Resolvers read such a name as an IPv4 address, so it must never pass for a name.
bool ends_in_number(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  return last.starts_with("0x") ? consists_of(last.substr(2), "0123456789abcdef") : consists_of(last, "0123456789");
}

Address from_in_addr(const in_addr& address) {
  return Address::from_bytes({reinterpret_cast<const char*>(&address), sizeof address});
}

}  // namespace

Address Address::from_bytes(std::string_view raw) {
  Address address = v4(0, 0, 0, 0);
  raw = raw.substr(0, address.bytes.size());
  std::ranges::copy(raw, address.bytes.end() - static_cast<ptrdiff_t>(raw.size()));
  return address;
}

std::optional<Address> Address::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  if (in_addr narrow{}; inet_pton(AF_INET, terminated.c_str(), &narrow) == 1) return from_in_addr(narrow);
  if (Address wide; inet_pton(AF_INET6, terminated.c_str(), wide.bytes.data()) == 1) return wide;
  return std::nullopt;
}

bool Address::is_v4() const { return std::memcmp(bytes.data(), kLoopbackV4.bytes.data(), 12) == 0; }

bool Address::is_loopback() const { return is_v4() ? bytes[12] == 127 : *this == kLoopbackV6; }

Address Address::unwrapped() const {
  if (*this == Address{} || *this == kLoopbackV6) return *this;
  for (const auto& [range, at] : kV4Wrappers) {
    if (range.contains(*this)) return v4(bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]);
  }
  return *this;
}

std::string Address::str() const {
  char text[INET6_ADDRSTRLEN] = {};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? 12 : 0], text, sizeof text);
  return text;
}

bool AddressRange::contains(const Address& address) const {
  if (address.is_v4() != first.is_v4()) return false;
  const auto whole = static_cast<size_t>(bits / 8);
  if (std::memcmp(address.bytes.data(), first.bytes.data(), whole) != 0) return false;
  return bits % 8 == 0 || (address.bytes[whole] ^ first.bytes[whole]) >> (8 - bits % 8) == 0;
}

std::string AddressRange::str() const { return cat(first.str(), '/', first.is_v4() ? bits - 96 : bits); }

std::optional<Host> Host::parse(std::string_view text) {
  if (text.size() > kMaxUnicodeNameLength || text.find('\0') != std::string_view::npos) return std::nullopt;
  if (text.find(':') != std::string_view::npos) {
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    const auto address = Address::parse(text);
    return address ? std::optional(Host(*address)) : std::nullopt;
  }
  // The mapping comes first, because it can yield digits and dots.
  auto name = to_ascii_name(text);
  if (!name) return std::nullopt;
  if (name->ends_with('.')) name->pop_back();
  if (!is_valid_host_name(*name)) return std::nullopt;
  if (!ends_in_number(*name)) return Host(std::move(*name));
  in_addr address{};
  if (inet_aton(name->c_str(), &address) == 0) return std::nullopt;
  return Host(from_in_addr(address));
}

std::optional<uint16_t> parse_port(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc() || end != text.data() + text.size() || port == 0) return std::nullopt;
  return port;
}

HostAndPort split_port(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {text};
  const std::string_view host = text.substr(0, colon);
  const bool is_delimited = host.ends_with(']') || host.find('/') != std::string_view::npos;
  if (!is_delimited && host.find(':') != std::string_view::npos) return {text};
  return {host, text.substr(colon + 1)};
}

std::optional<Endpoint> Endpoint::parse(std::string_view text, uint16_t default_port) {
  const HostAndPort parts = split_port(text);
  auto host = Host::parse(parts.host);
  const auto port = parts.port ? parse_port(*parts.port) : default_port;
  if (!host || !port) return std::nullopt;
  return Endpoint{std::move(*host), *port};
}

std::string Endpoint::str() const {
  if (port == kAnyPort) return host.str();
  if (host.address() && !host.address()->is_v4()) return cat('[', host.str(), "]:", port);
  return cat(host.str(), ':', port);
}

}  // namespace policyc
