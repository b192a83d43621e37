// Claude Code's pattern syntax for commands. A pattern is split and unquoted as a shell would, `*` stands for any text,
// and a last ` *` or `:*` also stands for no further words.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace policyc {

inline constexpr size_t kMaxCommandPatternBytes = 16384;

/// Parts the words of a command in the text that patterns are matched against. No argument can hold it.
inline constexpr char kWordBreak = '\0';

class CommandPattern {
 public:
  explicit CommandPattern(std::string_view text);

  /// Whether the words in `subject` match. Unless `exact_breaks`, a space inside a word also counts as a break.
  bool matches(std::string_view subject, bool exact_breaks) const;

  /// The names that the pattern assigns in front of the program. `matches` leaves them aside.
  const std::vector<std::string>& variables() const { return variables_; }
  /// The whole words before the first wildcard.
  const std::vector<std::string>& first_words() const { return first_words_; }
  /// What lies between those and the first wildcard.
  std::string_view partial_word() const;
  /// What follows the last wildcard.
  std::string_view ending() const { return pieces_.back(); }
  bool has_wildcard() const { return pieces_.size() > 1; }

 private:
  void take_variables();

  std::vector<std::string> pieces_;  ///< The text around the wildcards.
  std::vector<std::string> variables_;
  std::vector<std::string> first_words_;
  mutable std::shared_ptr<const re2::RE2> rest_;  ///< For all but the first piece, once a subject gets that far.
};

/// Shell text as a subject for `matches`: unquoted, and with a break for each run of spaces.
std::string line_as_subject(std::string_view line);

/// The pattern that matches exactly this one word.
std::string pattern_for_word(std::string_view word);

/// Why `text` cannot be a command pattern, with what to write instead; nothing if it can.
std::optional<std::string> command_pattern_problem(std::string_view text);

}  // namespace policyc
