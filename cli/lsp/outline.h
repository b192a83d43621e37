// Finds the keys and values of a TOML or JSON policy that is being typed. The real parsers stop at the first slip, and
// a document has one whenever completion is wanted. Nothing is ever judged from this reading.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/lsp/buffer.h"

namespace policyc::lsp {

struct Word {
  enum class Role : uint8_t { kKey, kValue, kHeader, kListHeader };

  Role role = Role::kKey;
  Span span;     ///< With its quotes.
  Span content;  ///< Without them.
  /// For a value, its key, such as "network.allow". Otherwise what it stands under: "network.", or nothing.
  std::string path;
  size_t table = 0;          ///< The same for the keys of one table.
  bool is_in_list = false;   ///< For a value.
  bool starts_line = false;  ///< For a TOML key: a header could stand in its place.

  bool is_quoted() const { return content.begin != span.begin; }
  bool lacks_closing_quote() const { return is_quoted() && content.end == span.end; }
};

struct Outline {
  std::vector<Word> words;
  /// The word at the cursor, which is empty if nothing is typed yet. None in a comment, or where no word can stand.
  std::optional<Word> at_cursor;
};

Outline read_outline(std::string_view text, bool json, size_t cursor);

}  // namespace policyc::lsp
