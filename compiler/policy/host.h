// Hosts in their one normal form. Text becomes a `Host` once, and that value is both checked and dialled.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace policyc {

/// An IPv6 address, or an IPv4 one in its mapped form.
struct Address {
  std::array<uint8_t, 16> bytes{};

  static constexpr Address v4(uint8_t a, uint8_t b, uint8_t c, uint8_t d) {
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, a, b, c, d}};
  }
  /// From the 4 or 16 bytes of a packet or socket address.
  static Address from_bytes(std::string_view raw);
  /// Accepts only the standard spellings.
  static std::optional<Address> parse(std::string_view text);

  bool is_v4() const;
  bool is_loopback() const;
  /// The IPv4 address that a NAT64, 6to4 or IPv4-compatible address leads to; otherwise this one.
  Address unwrapped() const;
  std::string str() const;

  auto operator<=>(const Address&) const = default;
};

inline constexpr Address kLoopbackV4 = Address::v4(127, 0, 0, 1);
inline constexpr Address kLoopbackV6 = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

/// Addresses of one family that share their first bits.
struct AddressRange {
  Address first;
  int bits = 128;  ///< Counted over all 16 bytes, so an IPv4 /8 has 104.

  bool contains(const Address& address) const;
  std::string str() const;
};

/// A name (lower-case ASCII, no trailing dot, not a spelling of an address) or an unwrapped address.
class Host {
 public:
  explicit Host(const Address& address) : text_(address.unwrapped().str()), address_(address.unwrapped()) {}
  /// Nothing if `text` is neither a name nor an address. An IPv6 address may be in brackets.
  static std::optional<Host> parse(std::string_view text);

  /// Safe to print.
  const std::string& str() const { return text_; }
  const std::optional<Address>& address() const { return address_; }
  bool is_localhost() const { return text_ == "localhost"; }

  bool operator==(const Host&) const = default;

 private:
  explicit Host(std::string name) : text_(std::move(name)) {}

  std::string text_;
  std::optional<Address> address_;
};

/// In a rule, every port. In a question, whichever port has the best answer.
inline constexpr uint16_t kAnyPort = 0;

/// A number from 1 to 65535.
std::optional<uint16_t> parse_port(std::string_view text);

struct HostAndPort {
  std::string_view host;
  std::optional<std::string_view> port;
};

/// Splits at the colon that starts a port. A bare IPv6 address has none.
HostAndPort split_port(std::string_view text);

struct Endpoint {
  Host host;
  uint16_t port = kAnyPort;

  /// From `host`, `host:port` or `[address]:port`.
  static std::optional<Endpoint> parse(std::string_view text, uint16_t default_port = kAnyPort);
  /// Safe to print, and valid as a rule.
  std::string str() const;

  bool operator==(const Endpoint&) const = default;
};

}  // namespace policyc
