#include "cli/lsp/buffer.h"

#include <algorithm>
#include <charconv>

#include "base/paths.h"
#include "base/text.h"

namespace policyc::lsp {
namespace {

/// How many UTF-16 units the character that starts with `byte` has. None if it starts no character.
size_t utf16_units(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  if ((value & 0xC0) == 0x80) return 0;
  return value >= 0xF0 ? 2 : 1;
}

size_t advance_by(std::string_view text, Span line, size_t count, size_t widest) {
  for (size_t at = line.begin; at < line.end; ++at) {
    const size_t width = std::min(utf16_units(text[at]), widest);
    if (width > count) return at;
    count -= width;
  }
  return line.end;
}

}  // namespace

Buffer::Buffer(std::string text) : text_(std::move(text)) {
  for (size_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n' || (text_[at] == '\r' && text_[at + 1] != '\n')) line_starts_.push_back(at + 1);
  }
}

Span Buffer::line(size_t index) const {
  if (index >= line_starts_.size()) return {text_.size(), text_.size()};
  Span span{line_starts_[index], index + 1 < line_starts_.size() ? line_starts_[index + 1] : text_.size()};
  while (span.end > span.begin && (text_[span.end - 1] == '\n' || text_[span.end - 1] == '\r')) --span.end;
  return span;
}

size_t Buffer::offset_of(EditorPosition position) const {
  return advance_by(text_, line(position.line), position.character, 2);
}

size_t Buffer::offset_of(Position position) const {
  Span span = line(std::max(position.line, 1) - 1);
  if (span.begin == 0 && text_.starts_with(kByteOrderMark)) span.begin = kByteOrderMark.size();
  return advance_by(text_, span, std::max(position.column, 1) - 1, 1);
}

EditorPosition Buffer::position_of(size_t offset) const {
  EditorPosition position{static_cast<size_t>(std::ranges::upper_bound(line_starts_, offset) - line_starts_.begin()) -
                          1};
  for (size_t at = line_starts_[position.line]; at < std::min(offset, text_.size()); ++at) {
    position.character += utf16_units(text_[at]);
  }
  return position;
}

std::optional<std::string> path_from_uri(std::string_view uri) {
  if (ascii_lower(uri.substr(0, 5)) != "file:") return std::nullopt;
  uri.remove_prefix(5);
  if (uri.starts_with("//localhost/")) {
    uri.remove_prefix(11);
  } else if (uri.starts_with("//")) {
    uri.remove_prefix(2);
  }
  std::string path;
  for (size_t at = 0; at < uri.size(); ++at) {
    unsigned char byte = 0;
    const char* digits = uri.data() + at + 1;
    if (uri[at] == '%' && at + 2 < uri.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      path += static_cast<char>(byte);
      at += 2;
    } else {
      path += uri[at];
    }
  }
  if (!path.starts_with('/') || path.find('\0') != std::string::npos) return std::nullopt;
  return clean_path(path);
}

}  // namespace policyc::lsp
