// A document as the editor holds it, and the three ways to name a place in it: a byte offset, the compiler's line and
// code point, and the protocol's line and UTF-16 unit.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/sources/document.h"

namespace policyc::lsp {

/// Counted from 0, `character` in UTF-16 units.
struct EditorPosition {
  size_t line = 0;
  size_t character = 0;
};

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

/// A place past the end of its line, or of the text, counts as that end.
class Buffer {
 public:
  explicit Buffer(std::string text = {});

  const std::string& text() const { return text_; }
  size_t offset_of(EditorPosition position) const;
  size_t offset_of(Position position) const;
  EditorPosition position_of(size_t offset) const;
  /// A line counted from 0, without its line end.
  Span line(size_t index) const;

 private:
  std::string text_;
  std::vector<size_t> line_starts_{0};
};

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// The clean path of a `file:` URI on this machine.
std::optional<std::string> path_from_uri(std::string_view uri);

}  // namespace policyc::lsp
