#include "runtime/proxy/opening.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/proxy/byte_reader.h"

namespace policyc {
namespace {

using OpeningState = Opening::State;

constexpr char kTlsChangeCipher = 20;
constexpr char kTlsHandshake = 22;
constexpr char kTlsMajorVersion = 3;
constexpr size_t kTlsClientHello = 1;
constexpr size_t kTlsServerName = 0;
constexpr size_t kMaxMethodLength = 32;

OpeningState read_server_names(std::string_view hello, std::vector<std::string>& hosts) {
  ByteReader fields(hello);
  fields.take(2 + 32);  // Version and random.
  fields.counted(1);    // Session.
  fields.counted(2);    // Cipher suites.
  fields.counted(1);    // Compression methods.
  ByteReader extensions(fields.left() > 0 ? fields.counted(2) : "");
  while (extensions.left() > 0) {
    const size_t type = extensions.number(2);
    ByteReader extension(extensions.counted(2));
    if (type != kTlsServerName) continue;
    ByteReader names(extension.counted(2));
    while (names.left() > 0) {
      names.take(1);
      hosts.emplace_back(names.counted(2));
    }
    if (names.overran() || extension.overran() || extension.left() > 0) return OpeningState::kMalformed;
  }
  const bool exact = !fields.overran() && fields.left() == 0 && !extensions.overran();
  return exact ? OpeningState::kComplete : OpeningState::kMalformed;
}

OpeningState read_tls_opening(std::string_view bytes, std::vector<std::string>& hosts) {
  ByteReader records(bytes);
  std::string handshake;
  while (records.left() > 0) {
    // Servers skip some other records, which would hide the hello that follows.
    if (records.number(1) != kTlsHandshake) return OpeningState::kMalformed;
    records.take(2);
    handshake += records.counted(2);
    ByteReader message(handshake);
    const size_t type = message.number(1);
    const std::string_view hello = message.counted(3);
    if (!handshake.empty() && type != kTlsClientHello) return OpeningState::kMalformed;
    if (!message.overran()) return read_server_names(hello, hosts);
  }
  return OpeningState::kIncomplete;
}

OpeningState read_host_fields(std::string_view fields, std::vector<std::string>& hosts) {
  for (size_t end = fields.find('\n'); end != std::string_view::npos; end = fields.find('\n')) {
    std::string_view line = fields.substr(0, end);
    fields.remove_prefix(end + 1);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) return OpeningState::kComplete;
    const size_t colon = line.find(':');
    const bool is_folded = line.front() == ' ' || line.front() == '\t';
    if (is_folded || colon == std::string_view::npos || line.find('\r') != std::string_view::npos) {
      return OpeningState::kMalformed;
    }
    if (ascii_lower(trim(line.substr(0, colon))) == "host") hosts.emplace_back(trim(line.substr(colon + 1)));
  }
  return OpeningState::kIncomplete;
}

OpeningState read_http_opening(std::string_view bytes, Opening& opening) {
  const bool is_full = bytes.size() >= kMaxOpeningSize;
  bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
  const auto in_method = [](char c) { return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '-'; };
  const auto method = static_cast<size_t>(std::ranges::find_if_not(bytes, in_method) - bytes.begin());
  if (method > kMaxMethodLength) return OpeningState::kComplete;
  if (method == bytes.size()) return OpeningState::kUndecided;
  if (method == 0 || (bytes[method] != ' ' && bytes[method] != '\t')) return OpeningState::kComplete;

  const size_t end = bytes.find('\n');
  const std::string_view rest = trim(bytes.substr(0, end).substr(method));
  const std::string_view target = rest.substr(0, rest.find_first_of(" \t"));
  const size_t scheme = target.starts_with('/') ? std::string_view::npos : target.find("://");
  if (end == std::string_view::npos) {
    const bool is_request = target.starts_with('/') || scheme != std::string_view::npos;
    return is_full && !is_request ? OpeningState::kComplete : OpeningState::kUndecided;
  }
  if (ascii_lower(rest.substr(target.size())).find("http/") == std::string::npos) return OpeningState::kComplete;
  opening.is_http = true;
  if (scheme != std::string_view::npos) {
    const std::string_view after = target.substr(scheme + 3);
    opening.hosts.emplace_back(after.substr(0, after.find_first_of("/?")));
  }
  return read_host_fields(bytes.substr(end + 1), opening.hosts);
}

}  // namespace

Opening read_opening(std::string_view bytes) {
  Opening opening;
  const bool has_record_type = !bytes.empty() && bytes[0] >= kTlsChangeCipher && bytes[0] <= kTlsHandshake;
  if (has_record_type && bytes.size() == 1) return {OpeningState::kUndecided};
  opening.is_tls = has_record_type && bytes[1] == kTlsMajorVersion;
  opening.state = opening.is_tls ? read_tls_opening(bytes, opening.hosts) : read_http_opening(bytes, opening);
  if (opening.state != OpeningState::kComplete && bytes.size() >= kMaxOpeningSize) {
    opening.state = OpeningState::kMalformed;
  }
  return opening;
}

}  // namespace policyc
