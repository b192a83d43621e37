// Policies and protocol messages for network tests.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "compiler/policy/network_policy.h"

namespace policyc::test {

inline NetworkPolicy network_policy(const std::vector<std::string>& allow, const std::vector<std::string>& deny = {}) {
  NetworkSettings settings;
  for (const std::string& text : allow) settings.allow.push_back({"network.allow", text, {"p.toml", 2}});
  for (const std::string& text : deny) settings.deny.push_back({"network.deny", text, {"p.toml", 3}});
  return NetworkPolicy(settings);
}

inline std::string big_endian(size_t value, size_t width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(value >> 8 * width);
  return bytes;
}

inline std::string with_length(size_t width, const std::string& bytes) {
  return big_endian(bytes.size(), width) + bytes;
}

/// A TLS ClientHello with a server name extension for each of `names`, in records of at most `record_size` bytes.
inline std::string client_hello(const std::vector<std::string>& names, size_t record_size = 16384) {
  std::string extensions = big_endian(43, 2) + with_length(2, "\2\3\4");
  for (const std::string& name : names) {
    extensions += big_endian(0, 2) + with_length(2, with_length(2, '\0' + with_length(2, name)));
  }
  const std::string message =
      '\1' + with_length(3, cat("\3\3", std::string(32, 'r'), with_length(1, ""), with_length(2, "\x13\1"),
                                with_length(1, {'\0'}), with_length(2, extensions)));
  std::string records;
  for (size_t at = 0; at < message.size(); at += record_size) {
    records += "\x16\3\1" + with_length(2, message.substr(at, record_size));
  }
  return records;
}

inline std::string dns_query(std::string_view name, size_t type = 1) {
  std::string query = cat("id", big_endian(0x0100, 2), big_endian(1, 2), std::string(6, '\0'));
  for (const std::string_view label : split(name, '.')) query += with_length(1, std::string(label));
  return cat(query, '\0', big_endian(type, 2), big_endian(1, 2));
}

/// A greeting and a request in one. `host` is a name or an IPv4 address.
inline std::string socks_opening(uint8_t command, const std::string& host, uint16_t port) {
  const auto address = Address::parse(host);
  const std::string where =
      address ? '\1' + std::string(address->bytes.begin() + 12, address->bytes.end()) : '\3' + with_length(1, host);
  return cat("\5\1", '\0', '\5', static_cast<char>(command), '\0', where, big_endian(port, 2));
}

}  // namespace policyc::test
