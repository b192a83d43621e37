#include "compiler/policy/command_pattern.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

bool is_pattern_space(char c) { return c == ' ' || c == '\t' || c == '\n'; }

bool is_escapable(char c, char quote) {
  return c == '*' || quote == 0 || (quote == '"' && std::string_view("\"\\$`").find(c) != std::string_view::npos);
}

/// An open quote runs to the end: Claude Code saves rules such as `git commit -m ':*`.
std::vector<std::string> unquoted_pieces(std::string_view text, bool has_wildcards) {
  std::vector<std::string> pieces(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size() && is_escapable(text[i + 1], quote)) {
      pieces.back() += text[++i];
    } else if (c == '*' && has_wildcards) {
      if (pieces.size() == 1 || !pieces.back().empty()) pieces.emplace_back();
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote == 0 ? c : '\0';
    } else if (quote == 0 && is_pattern_space(c)) {
      pieces.back() += kWordBreak;
      while (i + 1 < text.size() && is_pattern_space(text[i + 1])) ++i;
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

bool is_break_or_space(char c) { return c == kWordBreak || c == ' '; }

bool starts_with_words(std::string_view subject, std::string_view start, bool exact_breaks) {
  return std::ranges::equal(subject.substr(0, start.size()), start, [&](char a, char b) {
    return a == b || (!exact_breaks && is_break_or_space(a) && is_break_or_space(b));
  });
}

std::shared_ptr<const RE2> compile_rest(const std::vector<std::string>& pieces) {
  std::string expression;
  for (size_t i = 1; i < pieces.size(); ++i) {
    expression += ".*";
    for (const char c : pieces[i]) expression += is_break_or_space(c) ? "[ \\x00]" : RE2::QuoteMeta({&c, 1});
  }
  RE2::Options options(RE2::Latin1);
  options.set_dot_nl(true);
  options.set_log_errors(false);
  auto compiled = std::make_shared<const RE2>(expression, options);
  if (!compiled->ok()) throw Error(cat("cannot compile a command pattern: ", printable(compiled->error())));
  return compiled;
}

}  // namespace

CommandPattern::CommandPattern(std::string_view text) {
  text = trim(text);
  const bool is_prefix = text.ends_with(":*");
  pieces_ = unquoted_pieces(is_prefix ? text.substr(0, text.size() - 2) : text, true);
  if (is_prefix) {
    if (!pieces_.back().ends_with(kWordBreak)) pieces_.back() += kWordBreak;
    pieces_.emplace_back();
  }
  take_variables();
  std::string_view head = pieces_.front();
  for (size_t end = 0; (end = head.find(kWordBreak)) != std::string_view::npos; head.remove_prefix(end + 1)) {
    first_words_.emplace_back(head.substr(0, end));
  }
  if (!has_wildcard()) first_words_.emplace_back(head);
}

void CommandPattern::take_variables() {
  std::string& head = pieces_.front();
  while (true) {
    const auto name_end = std::ranges::find_if(head, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    const size_t end = head.find(kWordBreak);
    if (name_end == head.begin() || end == std::string::npos || *name_end != '=') return;
    variables_.emplace_back(head.begin(), name_end);
    head.erase(0, end + 1);
  }
}

std::string_view CommandPattern::partial_word() const {
  return std::string_view(pieces_.front()).substr(pieces_.front().rfind(kWordBreak) + 1);
}

bool CommandPattern::matches(std::string_view subject, bool exact_breaks) const {
  std::string_view head = pieces_.front();
  const bool is_prefix = pieces_.size() == 2 && ending().empty();
  if (is_prefix && head.ends_with(kWordBreak) && subject.size() + 1 == head.size()) head.remove_suffix(1);
  if (!starts_with_words(subject, head, exact_breaks)) return false;
  subject.remove_prefix(head.size());
  if (!has_wildcard()) return subject.empty();
  if (is_prefix) return true;

  // Compiling costs more than all the other rules together, so first see that each piece's start is there at all.
  const auto is_absent = [&](const std::string& piece) {
    const auto start = std::ranges::find_if_not(piece, is_break_or_space);
    const std::string_view word(start, std::find_if(start, piece.end(), is_break_or_space));
    return subject.find(word.substr(0, 32)) == std::string_view::npos;
  };
  if (std::any_of(pieces_.begin() + 1, pieces_.end(), is_absent)) return false;
  if (!rest_) rest_ = compile_rest(pieces_);
  return RE2::FullMatch({subject.data(), subject.size()}, *rest_);
}

std::string line_as_subject(std::string_view line) { return unquoted_pieces(trim(line), false).front(); }

std::string pattern_for_word(std::string_view word) {
  if (word.empty()) return "''";
  std::string pattern;
  for (const char c : word) {
    if (is_pattern_space(c) || std::string_view("*\\\"'").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  // Spaces at the end of a pattern are dropped, escaped or not.
  return trim(pattern).size() == pattern.size() ? pattern : pattern + "''";
}

std::optional<std::string> command_pattern_problem(std::string_view text) {
  if (trim(text).empty()) return R"(a pattern cannot be empty; "*" matches every command)";
  if (text.size() > kMaxCommandPatternBytes) return cat("a pattern has at most ", kMaxCommandPatternBytes, " bytes");
  if (text.find('\0') != std::string_view::npos) return "no command holds a NUL character";
  if (text.starts_with("Bash(") && text.ends_with(')')) {
    return cat("leave out Bash(...), and write ", in_quotes(text.substr(5, text.size() - 6)));
  }
  return std::nullopt;
}

}  // namespace policyc
