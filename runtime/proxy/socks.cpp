#include "runtime/proxy/socks.h"

#include "compiler/policy/host.h"
#include "runtime/proxy/byte_reader.h"

namespace policyc {
namespace {

constexpr size_t kSocksIpv4 = 1;
constexpr size_t kSocksName = 3;
constexpr size_t kSocksIpv6 = 4;

}  // namespace

std::optional<SocksGreeting> parse_socks_greeting(std::string_view bytes) {
  ByteReader reader(bytes);
  const size_t version = reader.number(1);
  const std::string_view methods = reader.counted(1);
  if (reader.overran()) return std::nullopt;
  return SocksGreeting{bytes.size() - reader.left(),
                       version == kSocksVersion && methods.find('\0') != std::string_view::npos};
}

std::optional<SocksRequest> parse_socks_request(std::string_view bytes) {
  ByteReader reader(bytes);
  const size_t version = reader.number(1);
  SocksRequest request{.command = static_cast<uint8_t>(reader.number(1))};
  reader.take(1);
  const size_t type = reader.number(1);
  if (reader.overran()) return std::nullopt;
  if (version != kSocksVersion || (type != kSocksIpv4 && type != kSocksIpv6 && type != kSocksName)) {
    return SocksRequest{};
  }
  request.host = type == kSocksName ? std::string(reader.counted(1))
                                    : Address::from_bytes(reader.take(type == kSocksIpv4 ? 4 : 16)).str();
  request.port = static_cast<uint16_t>(reader.number(2));
  if (reader.overran()) return std::nullopt;
  request.size = bytes.size() - reader.left();
  return request;
}

std::string socks_greeting_reply(bool acceptable) { return {kSocksVersion, acceptable ? '\0' : '\xff'}; }

std::string socks_reply(SocksReply reply) {
  return {kSocksVersion, static_cast<char>(reply), 0, kSocksIpv4, 0, 0, 0, 0, 0, 0};
}

}  // namespace policyc
