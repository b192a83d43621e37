#include "compiler/sources/source_text.h"

#include <algorithm>

#include "base/text.h"

namespace policyc {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

void append_code_point(std::string& text, char32_t code) {
  constexpr unsigned char kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  const int tail = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  text += static_cast<char>(kLeads[tail] | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

/// What is malformed comes out as invalid UTF-8, which the caller refuses. A static executable cannot load iconv.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_code_point(text, code);
  }
  if (bytes.size() % 2 != 0) text += '\xFF';
  return text;
}

/// The offset of the first byte that is NUL or starts no valid UTF-8 character; the size if there is none.
size_t valid_text_length(std::string_view text) {
  constexpr char32_t kSmallest[] = {1, 0x80, 0x800, 0x10000};
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at]);
    if (lead > 0 && lead < 0x80) {
      ++at;
      continue;
    }
    if (continues_character(text[at]) || lead > 0xF4) return at;
    const size_t tail = int{lead >= 0xC0} + int{lead >= 0xE0} + int{lead >= 0xF0};
    char32_t code = lead & (0x7F >> tail);
    for (size_t i = at + 1; i <= at + tail; ++i) {
      if (i == text.size() || !continues_character(text[i])) return at;
      code = code << 6 | (text[i] & 0x3F);
    }
    if (code < kSmallest[tail] || code > 0x10FFFF || code >> 11 == 0x1B) return at;
    at += tail + 1;
  }
  return text.size();
}

void unify_line_ends(std::string& text) {
  size_t kept = std::min(text.find('\r'), text.size());
  for (size_t at = kept; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view file) {
  if (bytes.size() > kMaxDocumentBytes) fail_in_text(file, {}, {}, too_large_message());
  // Both formats start with an ASCII character, so a NUL beside it shows UTF-16 that has no mark.
  const bool big_endian = bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0');
  const bool little_endian = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0');
  std::string text = big_endian || little_endian ? from_utf16(bytes, big_endian) : std::string(bytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  unify_line_ends(text);
  if (const size_t length = valid_text_length(text); length < text.size()) {
    fail_in_text(file, text, PositionFinder(text).at(length), "this is not UTF-8 text; save the file as UTF-8");
  }
  return text;
}

Position PositionFinder::at(size_t offset) {
  const size_t end = std::clamp(offset, offset_, text_.size());
  std::string_view passed = text_.substr(offset_, end - offset_);
  offset_ = end;
  for (size_t line_end = 0; (line_end = passed.find('\n')) != std::string_view::npos;) {
    position_ = {position_.line + 1, 1};
    passed.remove_prefix(line_end + 1);
  }
  int characters = 0;
  for (const char byte : passed) characters += int{!continues_character(byte)};
  position_.column += characters;
  return position_;
}

std::string excerpt_at(std::string_view text, Position position) {
  constexpr int kReach = 70;
  if (position.line == 0) return {};
  for (int line = 1; line < position.line; ++line) {
    const size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  std::string shown;
  int column = 0;
  for (const char byte : text.substr(0, text.find('\n'))) {
    if (!continues_character(byte)) ++column;
    if (column > position.column + kReach || shown.size() > size_t{8} * kReach) {
      shown += "...";
      break;
    }
    if (column >= position.column - kReach) shown += byte == '\t' ? ' ' : byte;
  }
  return cat(position.column - kReach > 1 ? "..." : "", printable(trim(shown)));
}

void fail_in_text(std::string_view file, std::string_view text, Position position, std::string message) {
  throw DocumentError({std::string(file), position, std::move(message), excerpt_at(text, position)});
}

std::string too_deep_message() { return cat("values can be nested at most ", kMaxDocumentDepth, " deep"); }

std::string too_large_message() {
  return cat("the file is larger than the limit of ", kMaxDocumentBytes >> 20, " MiB");
}

}  // namespace policyc
