// Cuts Starlark text into tokens, with indentation turned into tokens of its own.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace policyc::starlark {

inline constexpr size_t kMaxNameBytes = 256;

struct Place {
  uint32_t offset = 0;
  int line = 1;
};

/// Ends the script. The message is safe to print.
class ScriptError : public Error {
 public:
  ScriptError(Place where, const std::string& message) : Error(message), place(where) {}
  Place place;
};

/// Holds a script's tree and values, and frees them all at once, so neither cycles nor depth can upset a destructor.
using Arena = std::pmr::monotonic_buffer_resource;

std::string_view keep_text(Arena& arena, std::string_view text);
/// The start of `text`, in quotes and safe to print.
std::string quote_start(std::string_view text);
bool is_identifier(std::string_view text);

struct Token {
  enum class Kind : uint8_t { kName, kSymbol, kInteger, kString, kFormatString, kNewline, kIndent, kOutdent, kEnd };

  Kind kind = Kind::kNewline;  ///< A keyword is a symbol.
  std::string_view text;       ///< For a string, its value.
  Place place;
  char mark = 0;  ///< For a symbol of one character.
};

class Lexer {
 public:
  /// `text` has "\n" line ends. Tokens point into it or into `arena`.
  Lexer(std::string_view text, Arena& arena) : text_(text), arena_(arena) {}
  Token next();

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Place here() const { return {static_cast<uint32_t>(at_), line_}; }
  void skip_comment();
  void skip_blanks();
  void measure_indent();
  Token word();
  Token symbol();
  Token string(Place start, std::string_view prefix);
  void read_escape(std::string& value);

  std::string_view text_;
  Arena& arena_;
  size_t at_ = 0;
  int line_ = 1;
  int open_brackets_ = 0;
  bool at_line_start_ = true;
  bool line_is_empty_ = true;
  size_t indent_ = 0;
  std::vector<size_t> open_indents_{0};
};

}  // namespace policyc::starlark
