// Reads the inside of one piece of a script: its words, arrays, redirections and, once the line ends, its heredocs.
#pragma once

#include "hooks/shell/heredoc.h"
#include "hooks/shell/word_reader.h"

namespace policyc {

/// Each call adds to the last piece of the script, unless it is told another.
class PieceReader {
 public:
  PieceReader(ShellSource& source, Inquiry& inquiry, std::vector<Piece>& pieces, bool in_substitution)
      : source_(source), inquiry_(inquiry), pieces_(pieces), in_substitution_(in_substitution) {}

  WordReader words() { return {source_, inquiry_, pieces_.back().substitutions}; }

  /// Skips blanks and a comment, up to the end of the line.
  void skip_space();
  /// Takes a newline, and the bodies of the heredocs that wait for it.
  bool accept_newline();
  void skip_lines();
  /// Takes `keyword` if it is the whole of the next word.
  bool accept_keyword(std::string_view keyword);

  void read_simple_command();
  bool read_redirect(size_t piece);
  /// Reads one word that is not part of a command, if there is one.
  bool read_data(WordReader::Place place = WordReader::Place::kArgument);
  /// Reads from after `[[` to after `]]`.
  void read_condition();
  /// Reads what lies between `for` or `select` and `do`.
  void read_loop_header();
  /// Reads the patterns of a `case` item, with their parentheses.
  void read_patterns();

  bool awaits_heredoc() const { return !waiting_.empty(); }

 private:
  struct WaitingHeredoc {
    Heredoc heredoc;
    size_t piece;
    size_t redirect;
  };

  void read_array(MarkedWord& assignment);

  ShellSource& source_;
  Inquiry& inquiry_;
  std::vector<Piece>& pieces_;
  bool in_substitution_;
  std::vector<WaitingHeredoc> waiting_;
};

inline constexpr std::string_view kNotValidShell = "it is not valid shell syntax";

}  // namespace policyc
