#include "compiler/policy/request_path.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxRequestPatternSize = 1024;
constexpr int kDeepestEscaping = 3;

bool is_unreserved(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
         std::string_view("-._~").find(letter) != std::string_view::npos;
}

std::optional<char> escaped_byte_at(std::string_view text, size_t at) {
  if (text[at] != '%' || at + 3 > text.size()) return std::nullopt;
  unsigned char byte = 0;
  const char* const end = text.data() + at + 3;
  if (std::from_chars(end - 2, end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

std::string percent_escape(char letter) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const auto byte = static_cast<unsigned char>(letter);
  return {'%', kDigits[byte >> 4], kDigits[byte & 15]};
}

/// Nothing if an escape is broken.
std::optional<std::string> with_normal_escapes(std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      result += static_cast<unsigned char>(text[at]) < 0x80 ? std::string(1, text[at]) : percent_escape(text[at]);
      continue;
    }
    const std::optional<char> byte = escaped_byte_at(text, at);
    if (!byte) return std::nullopt;
    result += is_unreserved(*byte) ? std::string(1, *byte) : percent_escape(*byte);
    at += 2;
  }
  return result;
}

std::string without_escapes(std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::optional<char> byte = escaped_byte_at(text, at);
    result += byte.value_or(text[at]);
    if (byte) at += 2;
  }
  return result;
}

/// `path` as the most lenient chain of servers reads it: each decodes it again, and takes a backslash for a slash.
std::optional<std::string> most_decoded(std::string path) {
  for (int round = 0; round <= kDeepestEscaping; ++round) {
    std::string next = without_escapes(path);
    if (next == path) {
      std::ranges::replace(path, '\\', '/');
      return path;
    }
    path = std::move(next);
  }
  return std::nullopt;
}

/// Some servers drop what follows a semicolon, and some drop trailing spaces.
bool may_mean_another_folder(std::string_view segment) {
  segment = segment.substr(0, segment.find_first_of(";?#"));
  return segment.starts_with('.') && segment.find_first_not_of(". ") == std::string_view::npos && segment != "...";
}

bool is_control_byte(unsigned char byte) { return byte < ' ' || byte == 0x7f; }

/// The usual wildcard match: after a mismatch, only the last star needs to take more.
template <typename Items, typename IsStar, typename Same>
bool matches_with_stars(const Items& pattern, const Items& items, IsStar is_star, Same same) {
  size_t wanted = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  for (size_t at = 0; at < items.size();) {
    if (wanted < pattern.size() && is_star(pattern[wanted])) {
      retry = {++wanted, at};
    } else if (wanted < pattern.size() && same(pattern[wanted], items[at])) {
      ++wanted, ++at;
    } else if (retry) {
      wanted = retry->first;
      at = ++retry->second;
    } else {
      return false;
    }
  }
  return std::all_of(pattern.begin() + wanted, pattern.end(), is_star);
}

bool request_segments_match(std::string_view pattern, std::string_view path) {
  const auto segment_matches = [](std::string_view wanted, std::string_view segment) {
    return matches_with_stars(
        wanted, segment, [](char letter) { return letter == '*'; }, std::equal_to<>());
  };
  return matches_with_stars(
      split(pattern, '/'), split(path, '/'), [](std::string_view segment) { return segment == "**"; }, segment_matches);
}

}  // namespace

std::optional<RequestPath> RequestPath::parse(std::string_view target) {
  const auto is_misread = [](unsigned char byte) { return is_control_byte(byte) || byte == ' ' || byte == '#'; };
  if (!target.starts_with('/') || std::ranges::any_of(target, is_misread)) return std::nullopt;
  const std::string_view written = target.substr(0, target.find('?'));
  const std::optional<std::string> path = with_normal_escapes(written);
  if (!path || path->find('\\') != std::string::npos) return std::nullopt;

  RequestPath result;
  result.query_ = target.substr(written.size());
  bool names_folder = path->ends_with('/');
  for (const std::string_view segment : split(*path, '/')) {
    const bool is_step = segment == "." || segment == "..";
    if (segment == ".." && !result.path_.empty()) result.path_.resize(result.path_.rfind('/'));
    if (!is_step) result.path_ += cat('/', segment);
    names_folder = is_step || path->ends_with('/');
  }
  if (names_folder) result.path_ += '/';

  const std::optional<std::string> decoded = most_decoded(result.path_);
  if (!decoded || std::ranges::any_of(*decoded, is_control_byte)) return std::nullopt;
  if (std::ranges::any_of(split(*decoded, '/'), may_mean_another_folder)) return std::nullopt;
  return result;
}

bool RequestPath::matches(std::string_view pattern) const {
  const std::string normal = with_normal_escapes(pattern).value_or("");
  if (!request_segments_match(normal, path_)) return false;
  // A server may also end the path at a decoded `?` or `#`, or drop a segment's parameters.
  const std::string decoded = most_decoded(path_).value_or("");
  const std::string wanted = most_decoded(normal).value_or("");
  std::string bare;
  for (const std::string_view segment : split(std::string_view(decoded).substr(0, decoded.find_first_of("?#")), '/')) {
    bare += cat('/', segment.substr(0, segment.find(';')));
  }
  const bool pattern_has_them = wanted.find_first_of(";?#") != std::string::npos;
  return request_segments_match(wanted, decoded) && (pattern_has_them || request_segments_match(wanted, bare));
}

std::optional<std::string> request_pattern_problem(std::string_view text) {
  if (text.size() > kMaxRequestPatternSize) return cat("a path can have at most ", kMaxRequestPatternSize, " bytes");
  if (!text.starts_with('/')) return R"(a path starts with a slash, as in "/repos/acme/**")";
  if (text.find('?') != std::string_view::npos) return "a query is not matched; write only the path";
  const std::optional<RequestPath> path = RequestPath::parse(text);
  if (!path || path->path() != with_normal_escapes(text)) {
    return R"(write the path with no ".", "..", "//", backslash, space or stray "%")";
  }
  for (const std::string_view segment : split(text, '/')) {
    if (segment != "**" && segment.find("**") != std::string_view::npos) {
      return R"("**" stands for whole segments; write "/**", or "*" within one)";
    }
  }
  return std::nullopt;
}

}  // namespace policyc
