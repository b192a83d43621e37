// Shell text, split the way bash splits it. The tree-sitter grammar's own lexer disagrees with bash about quotes,
// comments and heredocs without reporting an error, so it is given only an outline in which none of them is left.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

/// A word with its quotes removed and its expansions as written.
struct MarkedWord {
  static constexpr char kPlain = 'p';
  static constexpr char kQuoted = 'q';
  static constexpr char kEmptyQuotes = 'z';  ///< Stands for no byte, but makes a word of nothing.
  static constexpr char kOneValue = 'e';     ///< Part of an expansion that stays within one argument.
  static constexpr char kManyValues = 's';   ///< Part of one that can become several arguments, or none.

  std::string text;
  std::string marks;  ///< One of the above for each byte of `text`.

  void add(std::string_view bytes, char mark) {
    text += bytes;
    marks.append(bytes.size(), mark);
  }
  void add(char byte, char mark) {
    text += byte;
    marks += mark;
  }
  bool is_plain() const { return marks.find_first_not_of(kPlain) == std::string::npos; }
  bool is(std::string_view keyword) const { return text == keyword && is_plain(); }
  MarkedWord part(size_t start, size_t size = std::string::npos) const {
    return {text.substr(start, size), marks.substr(start, size)};
  }
};

struct Redirect {
  enum class Kind : uint8_t { kRead, kWrite, kReadWrite, kCopyInput, kCopyOutput, kText };

  Kind kind = Kind::kRead;
  bool is_input = false;  ///< It replaces descriptor 0.
  MarkedWord target;      ///< For kText, the body of the heredoc or here-string.
};

struct Script;

/// A simple command, or the words and redirections that belong to a compound one.
struct Piece {
  std::vector<MarkedWord> assignments;
  std::vector<MarkedWord> words;
  std::vector<MarkedWord> data;  ///< Expanded but not run: the words of `for`, `case`, `[[` and arrays.
  std::vector<Redirect> redirects;
  std::vector<Script> substitutions;  ///< From all of the above.
};

struct Script {
  /// Where a `c` stands in the outline. It covers the pieces up to the next one's: several only inside a pipeline.
  struct Placeholder {
    size_t offset;
    size_t first_piece;
  };

  std::string outline;  ///< Operators and reserved words around placeholders: `if c ; c ; then c | c ; fi`.
  std::vector<Placeholder> placeholders;
  std::vector<Piece> pieces;
  bool malformed = false;  ///< The outline is known to be wrong, so parsing it would only cost time.
};

}  // namespace policyc
