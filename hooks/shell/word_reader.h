// Reads words: removes their quotes, finds where each expansion ends, and scans every substitution on its own.
#pragma once

#include "hooks/shell/inquiry.h"
#include "hooks/shell/source.h"
#include "hooks/shell/syntax.h"

namespace policyc {

class WordReader {
 public:
  /// Substitutions are added to `found`.
  WordReader(ShellSource& source, Inquiry& inquiry, std::vector<Script>& found)
      : source_(source), inquiry_(inquiry), found_(found) {}

  enum class Place : uint8_t {
    kArgument,
    kCommandStart,  ///< A subscript may hold blanks here: `a[1 + 2]=x`.
    kArrayElement,  ///< Likewise, without the name.
    kRegex,         ///< After `=~`, where parentheses and `|` belong to the word.
  };

  /// Empty, with nothing consumed, at a blank, an operator or the end.
  MarkedWord read_word(Place place = Place::kArgument);

  /// All that is left, as the body of an unquoted heredoc.
  MarkedWord read_body();

  /// Reads `((...))`. Consumes nothing if that is not what follows, as in `((a); b)`.
  bool read_arithmetic();

 private:
  void read_part(MarkedWord& word);
  void read_group(MarkedWord& word, char open, char close);
  std::string_view read_single_quotes();
  std::string read_ansi_c();
  void read_double_quotes(MarkedWord& word);
  void read_quoted_byte(MarkedWord& word, bool in_double_quotes);
  void read_backticks(MarkedWord& word, bool quoted, bool in_double_quotes);
  void read_dollar(MarkedWord& word, bool quoted);
  void read_parameter(bool quoted);
  void skip_expression(char open, char close, bool quoted);
  void search_text(std::string_view text);
  void add_expansion(MarkedWord& word, size_t start, bool splits);
  void expect(char close);

  ShellSource& source_;
  Inquiry& inquiry_;
  std::vector<Script>& found_;
  bool in_expression_ = false;
};

}  // namespace policyc
