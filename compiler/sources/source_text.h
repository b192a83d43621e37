// Turns a file as editors save it into plain UTF-8, and finds places in that text.
#pragma once

#include <string>
#include <string_view>

#include "compiler/sources/document.h"

namespace policyc {

/// UTF-8 with "\n" line ends, from UTF-8 or UTF-16, with or without a byte order mark, and with any line ends.
/// Throws DocumentError for another encoding, or past `kMaxDocumentBytes`.
std::string decode_text(std::string_view bytes, std::string_view file);

/// Turns byte offsets into positions in one pass over the text, so offsets must never decrease.
class PositionFinder {
 public:
  explicit PositionFinder(std::string_view text) : text_(text) {}
  Position at(size_t offset);

 private:
  std::string_view text_;
  size_t offset_ = 0;
  Position position_{1, 1};
};

/// The part of a line around `position`, safe to print.
std::string excerpt_at(std::string_view text, Position position);

/// Throws a DocumentError that shows the line.
[[noreturn]] void fail_in_text(std::string_view file, std::string_view text, Position position, std::string message);

std::string too_deep_message();
std::string too_large_message();

}  // namespace policyc
