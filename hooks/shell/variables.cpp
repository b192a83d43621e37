#include "hooks/shell/variables.h"

#include "base/text.h"
#include "hooks/shell/expansion.h"
#include "hooks/shell/source.h"
#include "hooks/shell/wrapper_options.h"
#include "hooks/shell/wrappers.h"

namespace policyc {
namespace {

// Bash expands these again when it uses them, or takes what is assigned to them as arithmetic.
constexpr std::string_view kEvaluatedVariables = "PS0 PS1 PS2 PS4 BASH_ENV ENV RANDOM SRANDOM OPTIND HISTCMD";
// These define what a later command's name means, or are commands themselves.
constexpr std::string_view kCommandVariables = "BASH_ALIASES BASH_CMDS PROMPT_COMMAND";
constexpr std::string_view kDeclaringBuiltins = "declare typeset local export readonly";
constexpr std::string_view kNamingBuiltins = "read unset mapfile readarray getopts";

void inspect_word(const MarkedWord& word, Inquiry& inquiry) {
  if (holds_quoted_code(word)) inquiry.note_code_in_data();
  const std::string_view name = std::string_view(word.text).substr(0, name_length(word.text));
  if (list_has(kEvaluatedVariables, name)) inquiry.note_evaluation();
  if (name.size() == word.text.size() || !is_one_of(word.text[name.size()], "=+[%")) return;
  const bool hides_code =
      (name == "BASH_ENV" && names_stream(to_word(word))) || (name == "PS4" && is_one_of('\\', word.text));
  if (hides_code || list_has(kCommandVariables, name) || name.starts_with("BASH_FUNC_")) {
    inquiry.doubt(cat("it sets ", name.substr(0, 60), ", which can make bash run commands"));
  }
}

bool is_simple_name(const Word& word) { return word.kind == Word::Kind::kLiteral && !is_one_of('[', word.text); }

bool declaration_evaluates(const Word& word, std::string_view builtin) {
  const std::string_view text = certain_text(word);
  if (text.starts_with('-'))
    return word.kind != Word::Kind::kLiteral || text.find_first_of("inaA") != std::string_view::npos;
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return !is_simple_name(word);
  // If the variable is an array, a value in parentheses is expanded once more.
  const bool may_be_list = text.size() == equals + 1 ? word.kind != Word::Kind::kLiteral : text[equals + 1] == '(';
  return is_one_of('[', text.substr(0, equals)) || (may_be_list && builtin != "export");
}

}  // namespace

void LikelyValues::assign(const MarkedWord& assignment) {
  const size_t length = name_length(assignment.text);
  if (assignment_value_start(assignment) != length + 1) return;
  const Word value = to_word(assignment.part(length + 1));
  if (value.kind != Word::Kind::kUnknown) values_[assignment.text.substr(0, length)] = value.text;
}

std::optional<std::vector<MarkedWord>> LikelyValues::substitute(std::span<const MarkedWord> words,
                                                                Inquiry& inquiry) const {
  if (values_.empty()) return std::nullopt;
  std::vector<MarkedWord> result;
  bool changed = false;
  for (const MarkedWord& word : words) {
    result.emplace_back();
    for (size_t i = 0; i < word.text.size();) {
      const std::string_view rest = std::string_view(word.text).substr(i);
      const bool splits = word.marks[i] == MarkedWord::kManyValues;
      const size_t braces = rest.starts_with("${") ? 1 : 0;
      auto found = values_.end();
      if (rest.front() == '$' && (splits || word.marks[i] == MarkedWord::kOneValue)) {
        const std::string_view name = rest.substr(1 + braces, name_length(rest.substr(1 + braces)));
        if (braces == 0 || rest.substr(2 + name.size()).starts_with('}')) found = values_.find(name);
      }
      if (found == values_.end()) {
        result.back().add(rest.front(), word.marks[i++]);
        continue;
      }
      changed = true;
      inquiry.spend(16 * found->second.size());
      for (const char byte : found->second) {
        if (splits && is_one_of(byte, " \t\n")) {
          result.emplace_back();
        } else {
          result.back().add(byte, MarkedWord::kQuoted);
        }
      }
      i += 1 + found->first.size() + 2 * braces;
    }
  }
  if (!changed) return std::nullopt;
  std::erase_if(result, [](const MarkedWord& word) { return word.text.empty(); });
  return result;
}

void inspect_data(const Piece& piece, Inquiry& inquiry) {
  for (const std::vector<MarkedWord>* words : {&piece.assignments, &piece.words, &piece.data}) {
    for (const MarkedWord& word : *words) inspect_word(word, inquiry);
  }
  for (const Redirect& redirect : piece.redirects) {
    if (holds_quoted_code(redirect.target)) inquiry.note_code_in_data();
    // Bash expands the word after `>&` a second time when it is not a number.
    if (redirect.kind == Redirect::Kind::kCopyOutput && !redirect.target.is_plain()) inquiry.note_evaluation();
  }
}

void inspect_builtin(std::span<const Word> words, Inquiry& inquiry) {
  const std::string& name = words.front().text;
  const bool declares = list_has(kDeclaringBuiltins, name);
  const bool takes_names = list_has(kNamingBuiltins, name);
  const bool takes_named_option = list_has("printf test [ wait", name);
  bool evaluates = name == "let";
  for (size_t i = 1; i < words.size() && (declares || takes_names || takes_named_option); ++i) {
    const Word& word = words[i];
    if (declares) {
      evaluates = evaluates || declaration_evaluates(word, name);
    } else if (takes_names) {
      evaluates = evaluates || !is_simple_name(word);
    } else if (word.text.starts_with("-v") || (name == "wait" && word.text.starts_with('-'))) {
      evaluates = evaluates || !is_simple_name(word) || (i + 1 < words.size() && !is_simple_name(words[i + 1]));
    }
  }
  if (evaluates) inquiry.note_evaluation();
}

}  // namespace policyc
