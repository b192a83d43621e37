#include "cli/lsp/channel.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "cli/output.h"

namespace policyc::lsp {
namespace {

constexpr size_t kMaxHeaderBytes = 4096;
/// Room for the largest policy, even if every character of it is escaped.
constexpr size_t kMaxMessageBytes = size_t{8} << 20;
/// Past this, a length is taken for a mistake rather than waited for.
constexpr size_t kMaxSkippedBytes = size_t{256} << 20;
constexpr int kMaxMessageDepth = 64;

/// nlohmann parses without recursion, but copies and prints with it.
bool nests_too_deeply(std::string_view body) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < body.size(); ++at) {
    const char byte = body[at];
    if (byte == '"') in_string = !in_string;
    if (in_string) {
      if (byte == '\\') ++at;
    } else if (byte == '[' || byte == '{') {
      if (++depth > kMaxMessageDepth) return true;
    } else if (byte == ']' || byte == '}') {
      --depth;
    }
  }
  return false;
}

size_t announced_length(std::string_view header) {
  constexpr std::string_view kName = "content-length:";
  std::optional<size_t> length;
  for (const std::string_view line : split(header, '\n')) {
    if (ascii_lower(line.substr(0, kName.size())) != kName) continue;
    const std::string_view digits = trim(line.substr(kName.size()));
    size_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (length || error != std::errc() || end != digits.data() + digits.size() || value > kMaxSkippedBytes) {
      throw FramingError(cat("a message needs one Content-Length, of at most ", kMaxMessageBytes));
    }
    length = value;
  }
  if (!length) throw FramingError("a message has no Content-Length header");
  return *length;
}

}  // namespace

bool Channel::read_more() {
  std::array<char, 65536> chunk{};
  for (;;) {
    const ssize_t count = read(STDIN_FILENO, chunk.data(), chunk.size());
    if (count >= 0) {
      pending_.append(chunk.data(), count);
      return count > 0;
    }
    if (errno != EINTR && errno != EAGAIN) fail_to("read standard input");
    pollfd input{STDIN_FILENO, POLLIN, 0};
    poll(&input, 1, -1);
  }
}

bool Channel::has_input() const {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return !pending_.empty() || poll(&input, 1, 0) > 0;
}

std::optional<size_t> Channel::take_header() {
  for (;;) {
    const std::string_view start = std::string_view(pending_).substr(0, kMaxHeaderBytes);
    // A peer that ends its lines with "\n" alone would otherwise wait for ever.
    for (size_t end = start.find('\n'); end != std::string_view::npos; end = start.find('\n', end + 1)) {
      const std::string_view rest = start.substr(end + 1);
      if (!rest.starts_with("\r\n") && !rest.starts_with('\n')) continue;
      const size_t length = announced_length(start.substr(0, end));
      pending_.erase(0, start.find('\n', end + 1) + 1);
      return length;
    }
    if (start.starts_with('{')) throw FramingError("a message has no Content-Length header");
    if (start.size() == kMaxHeaderBytes) throw FramingError(cat("a header is longer than ", kMaxHeaderBytes, " bytes"));
    if (read_more()) continue;
    if (trim(pending_).empty()) return std::nullopt;
    throw FramingError("the input ends inside a header");
  }
}

std::optional<Json> Channel::receive() {
  const std::optional<size_t> length = take_header();
  if (!length) return std::nullopt;
  const bool is_too_large = *length > kMaxMessageBytes;
  size_t wanted = *length;
  while (pending_.size() < wanted) {
    if (is_too_large) {
      wanted -= pending_.size();
      pending_.clear();
    }
    if (!read_more()) throw FramingError("the input ends inside a message");
  }
  const std::string body = pending_.substr(0, wanted);
  pending_.erase(0, wanted);
  if (is_too_large) {
    throw RpcError(RpcCode::kInvalidRequest, cat("a message can have at most ", kMaxMessageBytes >> 20, " MiB"));
  }
  if (nests_too_deeply(body)) {
    throw RpcError(RpcCode::kParseError, cat("a message can be nested at most ", kMaxMessageDepth, " deep"));
  }
  Json message = Json::parse(body, nullptr, false);
  if (message.is_discarded()) throw RpcError(RpcCode::kParseError, "the message is not valid JSON");
  return std::make_optional(std::move(message));
}

void Channel::send(Json message) {
  message["jsonrpc"] = "2.0";
  const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
  print(cat("Content-Length: ", body.size(), "\r\n\r\n", body));
}

void Channel::send_error(const Json& id, RpcCode code, const std::string& message) {
  send({{"id", id}, {"error", {{"code", static_cast<int>(code)}, {"message", message}}}});
}

}  // namespace policyc::lsp
