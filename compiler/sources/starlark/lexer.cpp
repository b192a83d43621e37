#include "compiler/sources/starlark/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace policyc::starlark {
namespace {

constexpr std::string_view kKeywords[] = {"and", "break", "continue", "def", "elif", "else",  "for",
                                          "if",  "in",    "not",      "or",  "pass", "return"};
constexpr std::string_view kRefusedWords[] = {"load",   "lambda",   "while", "import", "from",   "class",
                                              "is",     "try",      "as",    "del",    "except", "finally",
                                              "global", "nonlocal", "raise", "with",   "yield"};

bool is_decimal(char c) { return c >= '0' && c <= '9'; }
bool is_word_part(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_decimal(c); }
bool is_string_mark(char c) { return c == '"' || c == '\''; }

void append_code_point(std::string& text, uint32_t code) {
  constexpr uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  const int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(kLeads[tail] | (code >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

}  // namespace

std::string_view keep_text(Arena& arena, std::string_view text) {
  char* copy = static_cast<char*>(arena.allocate(text.size() + 1, 1));
  return {copy, text.copy(copy, text.size())};
}

std::string quote_start(std::string_view text) {
  constexpr size_t kLongest = 100;
  return cat(in_quotes(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

bool is_identifier(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameBytes && !is_decimal(text[0]) &&
         std::ranges::all_of(text, is_word_part);
}

Token Lexer::next() {
  if (at_line_start_) {
    measure_indent();
    at_line_start_ = false;
    if (at_ == text_.size()) indent_ = 0;
    if (indent_ > open_indents_.back()) {
      open_indents_.push_back(indent_);
      return {Token::Kind::kIndent, {}, here()};
    }
  }
  if (indent_ < open_indents_.back()) {
    open_indents_.pop_back();
    if (indent_ > open_indents_.back()) throw ScriptError(here(), "this indentation matches no enclosing block");
    return {Token::Kind::kOutdent, {}, here()};
  }
  if (line_is_empty_ && at_ == text_.size()) return {Token::Kind::kEnd, {}, here()};
  skip_blanks();
  line_is_empty_ = at_ == text_.size() || peek() == '\n';
  if (line_is_empty_) {
    at_line_start_ = true;
    return {Token::Kind::kNewline, {}, here()};
  }
  if (is_string_mark(peek())) return string(here(), {});
  return is_word_part(peek()) ? word() : symbol();
}

void Lexer::skip_comment() {
  if (peek() == '#') at_ = std::min(text_.find('\n', at_), text_.size());
}

void Lexer::skip_blanks() {
  for (;; ++at_) {
    skip_comment();
    if (peek() == '\\' && peek(1) == '\n') {
      ++at_;
      ++line_;
    } else if (peek() == '\n' && open_brackets_ > 0) {
      ++line_;
    } else if (peek() == '\t') {
      throw ScriptError(here(), "use spaces, not tabs");
    } else if (peek() != ' ') {
      return;
    }
  }
}

void Lexer::measure_indent() {
  for (;; ++at_, ++line_) {
    const size_t start = at_;
    while (peek() == ' ' || peek() == '\t') ++at_;
    skip_comment();
    if (peek() == '\n') continue;
    indent_ = at_ - start;
    if (at_ == text_.size() || text_.substr(start, indent_).find('\t') == std::string_view::npos) return;
    throw ScriptError(here(), "use spaces, not tabs");
  }
}

Token Lexer::word() {
  const Place start = here();
  at_ = std::find_if(text_.begin() + at_, text_.end(), [](char c) { return !is_word_part(c); }) - text_.begin();
  const std::string_view text = text_.substr(start.offset, at_ - start.offset);
  if (text.size() > kMaxNameBytes) throw ScriptError(start, cat("a name is longer than ", kMaxNameBytes, " bytes"));
  if (is_decimal(text[0])) return {Token::Kind::kInteger, text, start};
  if (is_string_mark(peek()) && (text == "r" || text == "f" || text == "fr")) return string(start, text);
  const auto is_text = [text](std::string_view known) {
    return known.size() == text.size() && known[0] == text[0] && known == text;
  };
  if (std::ranges::any_of(kRefusedWords, is_text)) {
    throw ScriptError(start, cat(in_quotes(text), " is not supported in a rules file"));
  }
  return {std::ranges::any_of(kKeywords, is_text) ? Token::Kind::kSymbol : Token::Kind::kName, text, start};
}

Token Lexer::symbol() {
  const Place start = here();
  const char c = peek();
  size_t size = 1;
  if (c == '(' || c == '[' || c == '{') {
    ++open_brackets_;
  } else if (c == ')' || c == ']' || c == '}') {
    --open_brackets_;
  } else if (peek(1) == '=' ? std::string_view("=!<>+-").find(c) != std::string_view::npos : c == '/' && peek(1) == c) {
    size = 2;
  }
  at_ += size;
  return {Token::Kind::kSymbol, text_.substr(start.offset, size), start, size == 1 ? c : '\0'};
}

Token Lexer::string(Place start, std::string_view prefix) {
  const char mark = peek();
  const size_t marks = peek(1) == mark && peek(2) == mark ? 3 : 1;
  at_ += marks;
  std::string unescaped;  // All that comes before `rest`.
  const size_t first = at_;
  size_t rest = at_;
  at_ = std::find_if(text_.begin() + at_, text_.end(), [mark](char c) { return c == mark || c == '\\' || c == '\n'; }) -
        text_.begin();
  while (peek() != mark || (marks == 3 && (peek(1) != mark || peek(2) != mark))) {
    if (at_ >= text_.size() || (peek() == '\n' && marks == 1)) throw ScriptError(start, "this string never ends");
    if (peek() != '\\') {
      line_ += text_[at_++] == '\n';
    } else if (prefix.ends_with('r') && !is_string_mark(peek(1))) {
      line_ += peek(1) == '\n';
      at_ += 2;
    } else {
      unescaped += text_.substr(rest, at_ - rest);
      read_escape(unescaped);
      rest = at_;
    }
  }
  std::string_view value = text_.substr(rest, at_ - rest);
  if (rest != first) value = keep_text(arena_, unescaped.append(value));
  at_ += marks;
  return {prefix.starts_with('f') ? Token::Kind::kFormatString : Token::Kind::kString, value, start};
}

void Lexer::read_escape(std::string& value) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
  const Place start = here();
  ++at_;
  const char c = peek();
  if (const size_t letter = kLetters.find(c); letter != std::string_view::npos) {
    value += kMeanings[letter];
    ++at_;
  } else if (c == '\n') {
    ++line_;
    ++at_;
  } else if (const bool octal = c >= '0' && c <= '7'; octal || c == 'x' || c == 'u' || c == 'U') {
    const size_t wanted = octal ? 3 : size_t{2} << std::string_view("xuU").find(text_[at_++]);
    const std::string_view digits = text_.substr(at_, wanted);
    uint32_t code = 0;
    const size_t used = std::from_chars(digits.begin(), digits.end(), code, octal ? 8 : 16).ptr - digits.begin();
    if ((!octal && used != wanted) || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
      throw ScriptError(start, "this escape names no character");
    }
    append_code_point(value, code);
    at_ += used;
  } else {
    value += '\\';
  }
}

}  // namespace policyc::starlark
