#include "compiler/policy/command_read_only.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "compiler/policy/command_policy.h"

namespace policyc {
namespace {

using ArgumentWords = std::span<const Word>;

bool is_option_word(const Word& word) { return word.text.starts_with('-'); }

/// Only `sed -n 1,20p` and the like: other scripts can write files and run programs.
bool sed_only_prints_lines(ArgumentWords words) {
  return words.size() >= 2 && words[0].text == "-n" && words[1].text.ends_with('p') &&
         words[1].text.find_first_not_of("0123456789,$+~;p") == std::string::npos &&
         std::ranges::none_of(words.subspan(1), is_option_word);
}

bool branch_only_lists(ArgumentWords words) {
  constexpr std::string_view kListing[] = {"-a", "--all", "-r", "--remotes", "-v", "-vv", "--list", "--show-current"};
  return std::ranges::all_of(words, [&](const Word& word) { return std::ranges::count(kListing, word.text) > 0; });
}

/// A second file is uniq's output.
bool has_one_file_at_most(ArgumentWords words) {
  const auto is_file = [](const Word& word) { return !is_option_word(word) || word.text == "-"; };
  return std::ranges::count_if(words, is_file) <= 1 && std::ranges::none_of(words, &Word::may_split);
}

struct ReadOnlyProgram {
  std::string_view name;
  std::string_view subcommand = {};
  std::string_view letters = {};  ///< The short options with which it writes or runs something.
  std::string_view options = {};  ///< How the other such options start.
  bool (*accepts)(ArgumentWords) = nullptr;
};

constexpr ReadOnlyProgram kReadOnlyPrograms[] = {
    {":"},
    {"["},
    {"[["},
    {"basename"},
    {"cat"},
    {"cd"},
    {"cmp"},
    {"cut"},
    {"diff"},
    {"dirname"},
    {"du"},
    {"echo"},
    {"false"},
    {"grep"},
    {"head"},
    {"id"},
    {"jq"},
    {"ls"},
    {"nl"},
    {"pwd"},
    {"realpath"},
    {"sleep"},
    {"stat"},
    {"tail"},
    {"test"},
    {"tr"},
    {"true"},
    {"uname"},
    {"wc"},
    {"which"},
    {"whoami"},
    {"date", "", "s", "--s"},
    {"find", "", "", "-delete -exec -ok -fls -fprint"},
    {"git", "branch", "", "", branch_only_lists},
    {"git", "diff", "", "--ou --ext"},
    {"git", "log", "", "--ou --ext"},
    {"git", "show", "", "--ou --ext"},
    {"git", "status"},
    {"printf", "", "", "-v"},
    {"rg", "", "", "--pre --hostname-bin"},
    {"sed", "", "", "", sed_only_prints_lines},
    {"sort", "", "o", "--o --co"},
    {"uniq", "", "", "", has_one_file_at_most},
};

bool may_be_acting_option(const ReadOnlyProgram& program, const Word& word) {
  if (word.kind == Word::Kind::kUnknown) return word.may_split || word.known_bytes == 0 || is_option_word(word);
  if (!is_option_word(word)) return false;
  if (word.kind == Word::Kind::kPattern) return true;
  if (!word.text.starts_with("--") && word.text.find_first_of(program.letters) != std::string::npos) return true;
  return std::ranges::any_of(split(program.options, ' '),
                             [&](std::string_view start) { return word.text.starts_with(start); });
}

}  // namespace

bool is_read_only_command(const Command& command) {
  if (!has_only_safe_variables(command)) return false;
  return std::ranges::any_of(kReadOnlyPrograms, [&](const ReadOnlyProgram& program) {
    if (program.name != command.words[0].text) return false;
    ArgumentWords words = ArgumentWords(command.words).subspan(1);
    if (!program.subcommand.empty()) {
      if (words.empty() || words[0].text != program.subcommand) return false;
      words = words.subspan(1);
    }
    if (program.options.empty() && program.accepts == nullptr) return true;
    return std::ranges::none_of(words, [&](const Word& word) { return may_be_acting_option(program, word); }) &&
           (program.accepts == nullptr || program.accepts(words));
  });
}

}  // namespace policyc
