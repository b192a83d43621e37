#include "compiler/policy/command_policy.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

constexpr std::string_view kSafeVariables[] = {
    "CGO_ENABLED",
    "CI",
    "COLORTERM",
    "COLUMNS",
    "FORCE_COLOR",
    "GO111MODULE",
    "GOARCH",
    "GOEXPERIMENT",
    "GOOS",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_TIME",
    "NODE_ENV",
    "NO_COLOR",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONUNBUFFERED",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TERM",
    "TZ",
};

/// In a subject, text that only a wildcard matches.
constexpr char kUnknownText = '\x01';

enum class Fit : uint8_t { kNo, kMaybe, kYes };

bool is_literal_word(const Word& word) { return word.kind == Word::Kind::kLiteral; }

std::string_view known_start(const Word& word) {
  return std::string_view(word.text).substr(0, is_literal_word(word) ? word.text.size() : word.known_bytes);
}

std::string subject_of(const Command& command, bool hide_unknown) {
  std::string subject;
  for (const Word& word : command.words) {
    subject += hide_unknown && word.kind == Word::Kind::kUnknown ? cat(known_start(word), kUnknownText) : word.text;
    subject += kWordBreak;
  }
  subject.pop_back();
  return subject;
}

/// The pattern's own byte could then match what stands for an unknown word.
bool spells_unknown_text(const Rule& rule, const Command& command) {
  return rule.text.find(kUnknownText) != std::string::npos &&
         std::ranges::count(command.words, Word::Kind::kUnknown, &Word::kind) > 0;
}

/// A glob is not taken to yield an option, or `rm *` would fall under `rm -rf *`.
Fit fit_word(const Word& word, std::string_view wanted) {
  if (word.text == wanted) return Fit::kYes;
  if (is_literal_word(word) || !wanted.starts_with(known_start(word))) return Fit::kNo;
  if (word.kind == Word::Kind::kUnknown) return Fit::kMaybe;
  const bool makes_option = wanted.starts_with('-') && !word.text.starts_with('-');
  return !makes_option && name_matches(word.text, wanted) ? Fit::kMaybe : Fit::kNo;
}

bool can_be_many_words(const Word& word) { return word.kind == Word::Kind::kUnknown && word.may_split; }

bool could_end_with(const Word& last, std::string_view ending) {
  return last.kind == Word::Kind::kUnknown || last.text.ends_with(ending.substr(ending.rfind(kWordBreak) + 1));
}

/// Whether some values of the unknown words would make `command` match. Only a pattern that names the program counts:
/// every unknown word of every command could turn out to match `* --force`.
bool could_match(const CommandPattern& pattern, const Command& command) {
  const std::vector<std::string>& wanted = pattern.first_words();
  const std::vector<Word>& words = command.words;
  if (wanted.empty() || (wanted[0] != words[0].text && wanted[0] != program_name(command))) return false;
  const bool ends_well = could_end_with(words.back(), pattern.ending());
  bool is_unsure = false;
  for (size_t i = 1; i < wanted.size(); ++i) {
    const Fit fit = i < words.size() ? fit_word(words[i], wanted[i]) : Fit::kNo;
    if (fit == Fit::kNo) return false;
    if (can_be_many_words(words[i])) return ends_well;
    is_unsure |= fit == Fit::kMaybe;
  }
  const auto rest = std::span(words).subspan(wanted.size());
  if (!pattern.has_wildcard()) {
    return std::ranges::all_of(rest, [](const Word& word) { return can_be_many_words(word) && word.known_bytes == 0; });
  }
  const std::string_view partial = pattern.partial_word();
  if (rest.empty()) return is_unsure && partial.empty() && pattern.ending().empty();
  const bool starts_well = rest[0].text.starts_with(partial) ||
                           (rest[0].kind == Word::Kind::kUnknown && partial.starts_with(known_start(rest[0])));
  is_unsure |= std::ranges::count(rest, Word::Kind::kUnknown, &Word::kind) > 0;
  return is_unsure && starts_well && ends_well;
}

bool lists_word(const std::vector<std::string>& list, std::string_view word) {
  return std::ranges::find(list, word) != list.end();
}

/// How the words after the program fit a Codex prefix.
Fit fit_arguments(const CommandPrefix& prefix, const Command& command) {
  Fit result = Fit::kYes;
  for (size_t i = 1; i < prefix.words.size(); ++i) {
    if (i >= command.words.size()) return Fit::kNo;
    const Word& word = command.words[i];
    Fit best = Fit::kNo;
    for (const std::string& wanted : prefix.words[i]) best = std::max(best, fit_word(word, wanted));
    if (best == Fit::kNo) return Fit::kNo;
    if (can_be_many_words(word)) return Fit::kMaybe;
    result = std::min(result, best);
  }
  return result;
}

Fit fit_restricting_prefix(const CommandPrefix& prefix, const Command& command, std::string_view name) {
  const bool is_named = !prefix.words.empty() &&
                        (lists_word(prefix.words[0], command.words[0].text) || lists_word(prefix.words[0], name));
  return is_named ? fit_arguments(prefix, command) : Fit::kNo;
}

bool prefix_grants(const CommandPrefix& prefix, const Command& command) {
  if (prefix.words.empty() || command.words.size() < prefix.words.size()) return false;
  const std::string& program = command.words[0].text;
  const bool falls_back =
      program.starts_with('/') && (!prefix.program_paths || lists_word(*prefix.program_paths, program));
  return (lists_word(prefix.words[0], program) || (falls_back && lists_word(prefix.words[0], program_name(command)))) &&
         std::ranges::all_of(std::span(command.words).first(prefix.words.size()), is_literal_word) &&
         fit_arguments(prefix, command) == Fit::kYes;
}

std::string_view plain_start(std::string_view text) {
  const auto is_special = [](char c) {
    return c <= ' ' || c == '*' || c == ':' || c == '\\' || c == '"' || c == '\'' || c == '=';
  };
  const auto end = std::ranges::find_if(text, is_special);
  return end != text.end() && *end == '=' ? std::string_view() : std::string_view(text.begin(), end);
}

bool looks_like_subcommand(const Word& word) {
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  return is_literal_word(word) && !word.text.empty() && is_letter(word.text[0]) &&
         std::ranges::all_of(word.text, [&](char c) { return is_letter(c) || c == '-'; });
}

}  // namespace

CommandRules::CommandRules(const Rules& rules) : rules_(rules), patterns_(rules.size()) {
  starts_.reserve(rules.size());
  for (const Rule& rule : rules) starts_.push_back(plain_start(rule.text));
}

const CommandPattern& CommandRules::pattern(size_t index) const {
  if (!patterns_[index]) patterns_[index] = std::make_unique<CommandPattern>(rules_[index].text);
  return *patterns_[index];
}

CommandMatch CommandRules::restricting(const Command& command) const {
  const std::string_view program = command.words[0].text;
  const std::string_view name = program_name(command);
  std::string subject;
  const auto fit_pattern = [&](const CommandPattern& pattern) {
    const auto is_assigned = [&](const std::string& variable) { return lists_word(command.variables, variable); };
    if (!std::ranges::all_of(pattern.variables(), is_assigned)) return Fit::kNo;
    if (subject.empty()) subject = subject_of(command, false);
    const std::string_view by_name = std::string_view(subject).substr(program.size() - name.size());
    if (pattern.matches(subject, false) || (name != program && pattern.matches(by_name, false))) return Fit::kYes;
    return could_match(pattern, command) ? Fit::kMaybe : Fit::kNo;
  };

  CommandMatch possible;
  for (size_t i = 0; i < rules_.size(); ++i) {
    const Rule& rule = rules_[i];
    if (!rule.prefix && !name.starts_with(starts_[i]) && !program.starts_with(starts_[i])) continue;
    const Fit fit = rule.prefix ? fit_restricting_prefix(*rule.prefix, command, name) : fit_pattern(pattern(i));
    if (fit == Fit::kYes) return {&rule, true};
    if (fit == Fit::kMaybe && possible.rule == nullptr) possible.rule = &rule;
  }
  return possible;
}

const Rule* CommandRules::granting(const Command& command) const {
  const bool is_safe = has_only_safe_variables(command);
  std::string subject;
  for (size_t i = 0; i < rules_.size(); ++i) {
    const Rule& rule = rules_[i];
    if (rule.prefix) {
      if (is_safe && prefix_grants(*rule.prefix, command)) return &rule;
    } else if (is_safe && command.words[0].text.starts_with(starts_[i]) && pattern(i).variables().empty()) {
      if (subject.empty()) subject = subject_of(command, true);
      if (pattern(i).matches(subject, true) && !spells_unknown_text(rule, command)) return &rule;
    }
  }
  return nullptr;
}

const Rule* CommandRules::restricting_line(std::string_view line) const {
  const auto has_operator = [](std::string_view text) {
    return std::ranges::any_of(text, [](char c) { return c == '|' || c == '&' || c == ';' || c == '<' || c == '>'; });
  };
  if (!has_operator(line)) return nullptr;
  std::string subject;
  for (size_t i = 0; i < rules_.size(); ++i) {
    if (rules_[i].prefix || !has_operator(rules_[i].text)) continue;
    if (subject.empty()) subject = line_as_subject(line);
    if (pattern(i).variables().empty() && pattern(i).matches(subject, false)) return &rules_[i];
  }
  return nullptr;
}

const Rule* CommandRules::granting_line(std::string_view line) const {
  if (rules_.empty()) return nullptr;
  const std::string text = suggest_line_pattern(line);
  const auto found = std::ranges::find_if(
      rules_, [&](const Rule& rule) { return !rule.prefix && (rule.text == text || rule.text == "*"); });
  return found == rules_.end() ? nullptr : &*found;
}

std::string_view program_name(const Command& command) {
  const std::string_view program = command.words[0].text;
  return program.substr(program.rfind('/') + 1);
}

bool has_only_safe_variables(const Command& command) {
  return std::ranges::all_of(command.variables,
                             [](const std::string& name) { return std::ranges::count(kSafeVariables, name) > 0; });
}

std::string suggest_pattern(const Command& command, bool widely) {
  const std::vector<Word>& words = command.words;
  if (widely && words.size() > 1 && looks_like_subcommand(words[1])) {
    return cat(pattern_for_word(words[0].text), ' ', words[1].text, " *");
  }
  constexpr size_t kLongest = 200;
  std::string pattern = pattern_for_word(words[0].text);
  for (const Word& word : std::span(words).subspan(1)) {
    const bool is_plain = word.kind != Word::Kind::kUnknown && printable(word.text) == word.text;
    if (!is_plain || pattern.size() + word.text.size() > kLongest) return pattern + " *";
    pattern += cat(' ', pattern_for_word(word.text));
  }
  return pattern;
}

std::string suggest_line_pattern(std::string_view line) {
  std::string pattern;
  for (const char c : trim(line)) {
    if (c == '*') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace policyc
