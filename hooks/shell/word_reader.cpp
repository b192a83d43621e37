#include "hooks/shell/word_reader.h"

#include <utility>

#include "base/text.h"
#include "hooks/shell/ansi_c.h"
#include "hooks/shell/expansion.h"
#include "hooks/shell/scanner.h"

namespace policyc {
namespace {

bool sees_process_substitution(const ShellSource& source) { return source.sees("<(") || source.sees(">("); }

/// Whether a parenthesis after `word` opens an extended glob. A command that starts with `!(` is a negated subshell.
bool opens_extended_glob(const MarkedWord& word, WordReader::Place place) {
  return place != WordReader::Place::kCommandStart && word.marks.ends_with(MarkedWord::kPlain) &&
         is_one_of(word.text.back(), "?*+@!");
}

bool opens_subscript(const MarkedWord& word, WordReader::Place place) {
  if (word.text.empty()) return place == WordReader::Place::kArrayElement;
  return place == WordReader::Place::kCommandStart && name_length(word.text) == word.text.size() && word.is_plain();
}

bool mentions_value(std::string_view expression) {
  return std::ranges::any_of(expression, [](char byte) { return is_name_start(byte) || byte == '$' || byte == '`'; });
}

void add_quoted(MarkedWord& word, std::string_view text) {
  if (text.empty()) word.add('"', MarkedWord::kEmptyQuotes);
  word.add(text, MarkedWord::kQuoted);
}

}  // namespace

MarkedWord WordReader::read_word(Place place) {
  MarkedWord word;
  bool seen_bracket = false;
  while (const char byte = source_.peek()) {
    if (is_name_byte(byte) || (byte == '|' && place == Place::kRegex)) {
      word.add(source_.take_raw(), MarkedWord::kPlain);
    } else if (byte == '(' && (place == Place::kRegex || opens_extended_glob(word, place))) {
      read_group(word, '(', ')');
    } else if (byte == '[' && !std::exchange(seen_bracket, true) && opens_subscript(word, place)) {
      const size_t start = source_.position();
      read_group(word, '[', ']');
      // Shells without arrays end the word at a blank or an operator, and run what follows.
      if (source_.since(start).find_first_of(";&|\n") != std::string_view::npos)
        inquiry_.doubt("a subscript holds an operator");
      if (mentions_value(source_.since(start))) inquiry_.note_evaluation();
    } else if (is_one_of(byte, " \t\n;&|()<>") && !sees_process_substitution(source_)) {
      break;
    } else {
      read_part(word);
    }
  }
  return word;
}

void WordReader::read_part(MarkedWord& word) {
  const char byte = source_.peek();
  const size_t start = source_.position();
  if (byte == '\\') {
    source_.take_raw();
    const char escaped = source_.take_raw();
    if (escaped == '\0') inquiry_.doubt("it ends in a backslash, which bash sometimes drops");
    word.add(escaped == '\0' ? '\\' : escaped, MarkedWord::kQuoted);
  } else if (source_.accept("'")) {
    add_quoted(word, read_single_quotes());
  } else if (source_.accept("$'")) {
    add_quoted(word, read_ansi_c());
  } else if (source_.accept("\"") || source_.accept("$\"")) {
    read_double_quotes(word);
  } else if (byte == '`') {
    read_backticks(word, false, false);
  } else if (byte == '$') {
    read_dollar(word, false);
  } else if (source_.accept("<(") || source_.accept(">(")) {
    found_.push_back(scan_substitution(source_, inquiry_));
    add_expansion(word, start, false);
  } else {
    word.add(source_.take_raw(), MarkedWord::kPlain);
  }
}

void WordReader::read_group(MarkedWord& word, char open, char close) {
  size_t depth = 0;
  while (const char byte = source_.peek()) {
    read_part(word);
    if (byte == open) ++depth;
    if (byte == close && --depth == 0) return;
  }
  expect(close);
}

std::string_view WordReader::read_single_quotes() {
  const std::string_view text = source_.take_raw_until('\'');
  expect('\'');
  return text;
}

std::string WordReader::read_ansi_c() {
  std::string text;
  for (char byte = source_.take_raw(); byte != '\''; byte = source_.take_raw()) {
    if (byte == '\0') {
      expect('\'');
      break;
    }
    text += byte;
    if (byte == '\\') text += source_.take_raw();
  }
  // Shells without this kind of quote end it at the escaped one.
  if (inquiry_.may_be_plain_sh() && text.find('\'') != std::string::npos)
    inquiry_.doubt("shells disagree on where $'...' ends");
  return decode_ansi_c(text);
}

void WordReader::read_double_quotes(MarkedWord& word) {
  if (source_.peek() == '"') add_quoted(word, "");
  while (source_.peek() != '"' && source_.peek() != '\0') read_quoted_byte(word, true);
  expect('"');
}

MarkedWord WordReader::read_body() {
  MarkedWord word;
  while (source_.peek() != '\0') read_quoted_byte(word, false);
  return word;
}

void WordReader::read_quoted_byte(MarkedWord& word, bool in_double_quotes) {
  const char byte = source_.peek();
  if (byte == '$') return read_dollar(word, true);
  if (byte == '`') return read_backticks(word, true, in_double_quotes);
  source_.take_raw();
  const bool escapes = byte == '\\' && is_one_of(ShellSource(source_).take_raw(), in_double_quotes ? "$`\\\"" : "$`\\");
  word.add(escapes ? source_.take_raw() : byte, MarkedWord::kQuoted);
}

void WordReader::read_backticks(MarkedWord& word, bool quoted, bool in_double_quotes) {
  const size_t start = source_.position();
  source_.take();
  std::string text;
  while (source_.peek() != '`' && source_.peek() != '\0') {
    char byte = source_.take_raw();
    if (byte == '\\') {
      byte = source_.take_raw();
      if (byte == '"' && in_expression_) inquiry_.doubt("backticks inside an expansion hold an escaped quote");
      if (!is_one_of(byte, in_double_quotes ? "$`\\\"" : "$`\\")) text += '\\';
    }
    text += byte;
  }
  expect('`');
  found_.push_back(scan_script(text, inquiry_));
  add_expansion(word, start, !quoted);
}

void WordReader::read_dollar(MarkedWord& word, bool quoted) {
  const size_t start = source_.position();
  source_.take();
  const char byte = source_.peek();
  bool splits = !quoted;
  if (read_arithmetic()) {
    splits = false;
  } else if (source_.accept("(")) {
    found_.push_back(scan_substitution(source_, inquiry_));
  } else if (source_.accept("[")) {
    if (inquiry_.may_be_plain_sh()) inquiry_.doubt("shells disagree on what $[...] means");
    skip_expression('[', ']', true);
    inquiry_.note_evaluation();
  } else if (source_.accept("{")) {
    read_parameter(quoted);
    splits = splits || is_one_of('@', source_.since(start));
  } else if (is_name_start(byte)) {
    while (is_name_byte(source_.peek())) source_.take_raw();
  } else if (is_one_of(byte, "0123456789@*#?-$!")) {
    source_.take_raw();
    splits = splits || byte == '@';
  } else {
    return word.add('$', MarkedWord::kQuoted);
  }
  add_expansion(word, start, splits);
}

bool WordReader::read_arithmetic() {
  const size_t start = source_.position();
  const size_t found_before = found_.size();
  if (!source_.accept("((")) return false;
  skip_expression('(', ')', true);
  const std::string_view text = source_.since(start);
  inquiry_.spend(text.size());
  if (!source_.accept(")")) {
    source_.rewind(start);
    found_.resize(found_before);
    return false;
  }
  // Bash decides by counting parentheses, and takes the text for commands if a substitution inside upsets the count.
  if (std::ranges::count(text, '(') != std::ranges::count(text, ')') + 1) {
    inquiry_.doubt("the parentheses in its arithmetic do not pair up");
  }
  if (mentions_value(text)) inquiry_.note_evaluation();
  return true;
}

void WordReader::read_parameter(bool quoted) {
  if (is_one_of(source_.peek(), " \t\n|(")) inquiry_.doubt("it has a kind of ${...} that can run commands");
  bool evaluates = source_.accept("!");
  source_.accept("#");
  if (!source_.accept("@") && !source_.accept("*")) {
    while (is_name_byte(source_.peek())) source_.take_raw();
  }
  if (source_.accept("[@]") || source_.accept("[*]")) evaluates = false;
  ShellSource ahead = source_;
  evaluates = evaluates || ahead.peek() == '[' || (ahead.accept(":") && !is_one_of(ahead.peek(), "-=?+"));
  if (evaluates) inquiry_.note_evaluation();

  const size_t start = source_.position();
  skip_expression('\0', '}', quoted);
  ShellSource rest(source_.since(start));
  while (rest.peek() != '\0' && !rest.sees("@P}")) rest.take_raw();
  if (rest.peek() != '\0') inquiry_.doubt("${...@P} runs the substitutions in a variable's value");
}

/// Single quotes hide `close` here, yet whether they stop a substitution depends on the operator and on the quotes
/// outside. So their text is searched as well.
void WordReader::skip_expression(char open, char close, bool quoted) {
  const Inquiry::Level level(inquiry_);
  const bool was_in_expression = std::exchange(in_expression_, true);
  MarkedWord inside;
  size_t depth = 0;
  for (char byte = source_.peek(); byte != '\0' && (byte != close || depth > 0); byte = source_.peek()) {
    if (byte == open) ++depth;
    if (byte == close) --depth;
    if (source_.accept("'")) {
      if (quoted && inquiry_.may_be_plain_sh()) inquiry_.doubt("shells disagree on quotes inside an expansion");
      search_text(read_single_quotes());
    } else if (source_.accept("$'")) {
      const std::string text = read_ansi_c();
      // Inside double quotes, bash reads the decoded text again as part of the expansion.
      if (text.find_first_of("$`}") != std::string::npos) inquiry_.doubt("$'...' inside an expansion spells another");
    } else if (byte == '$' && quoted && !source_.sees("$\"")) {
      read_dollar(inside, true);
    } else if (close != '}' && (byte == '<' || byte == '>')) {
      source_.take_raw();
    } else {
      read_part(inside);
    }
  }
  expect(close);
  in_expression_ = was_in_expression;
  if (holds_quoted_code(inside)) {
    inquiry_.note_code_in_data();
  }
}

void WordReader::search_text(std::string_view text) {
  inquiry_.spend(text.size());
  if (holds_quoted_code({std::string(text), std::string(text.size(), MarkedWord::kQuoted)}))
    inquiry_.note_code_in_data();
  ShellSource source(text);
  WordReader reader(source, inquiry_, found_);
  reader.in_expression_ = true;
  reader.read_body();
}

void WordReader::add_expansion(MarkedWord& word, size_t start, bool splits) {
  inquiry_.spend(source_.since(start).size());
  word.add(source_.since(start), splits ? MarkedWord::kManyValues : MarkedWord::kOneValue);
}

void WordReader::expect(char close) {
  if (source_.take() != close) inquiry_.doubt(cat("a closing ", close, " is missing"));
}

}  // namespace policyc
