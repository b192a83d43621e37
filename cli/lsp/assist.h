// Completion and hover documentation, for a policy that need not parse.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/lsp/buffer.h"

namespace policyc::lsp {

struct Completion {
  /// The protocol's numbers.
  enum class Kind : uint8_t { kSection = 9, kKey = 10, kValue = 12 };

  std::string label;
  Kind kind = Kind::kKey;
  std::string text;  ///< What takes the place of `span`.
  Span span;
  std::string detail;
  std::string documentation;
};

struct Hover {
  Span span;
  std::string documentation;
};

struct Cursor {
  std::string_view text;
  size_t offset = 0;
  bool json = false;
  bool administrator = false;  ///< The file is the administrator's.
};

std::vector<Completion> complete_at(const Cursor& cursor);
std::optional<Hover> hover_at(const Cursor& cursor);

}  // namespace policyc::lsp
