#include "hooks/shell/literal_words.h"

#include <utility>

namespace policyc {

std::optional<std::vector<std::string>> literal_shell_words(std::string_view text) {
  constexpr std::string_view kSpecial = "|&;<>()$`\n*?[]{}~#!";
  constexpr std::string_view kEscapedInQuotes = "$`\"\\";
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote == 0 && (c == ' ' || c == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (quote != '\'' && c == '\\') {
      if (++at == text.size() || text[at] == '\n') return std::nullopt;
      if (quote != 0 && kEscapedInQuotes.find(text[at]) == std::string_view::npos) words.back() += c;
      words.back() += text[at];
    } else if (quote == 0 ? kSpecial.find(c) != std::string_view::npos : quote == '"' && (c == '$' || c == '`')) {
      return std::nullopt;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return std::nullopt;
  return words;
}

}  // namespace policyc
