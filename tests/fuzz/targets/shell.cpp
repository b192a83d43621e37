// A choice of property, then shell text. It is analysed and judged, never run.
#include <algorithm>

#include "base/text.h"
#include "compiler/policy/command_policy.h"
#include "hooks/shell/analysis.h"
#include "hooks/shell/literal_words.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

/// Nothing past a limit.
std::optional<ShellAnalysis> analysis_of(std::string_view script) {
  try {
    return analyse_shell(script);
  } catch (const Error& error) {
    require_printable(error.what());
    return std::nullopt;
  }
}

Decision decision_on(std::string_view script) {
  try {
    const Judgement judgement = judge_script(sample_view(), script, sample_places().workspace);
    require_printable(judgement.message);
    require_printable(judgement.verdict.remedy);
    return judgement.verdict.decision;
  } catch (const Error& error) {
    require_printable(error.what());
    return Decision::kDeny;
  }
}

std::vector<std::string> argv_of(const Command& command) {
  std::vector<std::string> argv;
  for (const Word& word : command.words) argv.push_back(word.text);
  return argv;
}

void check_analysis(std::string_view script) {
  const std::optional<ShellAnalysis> analysis = analysis_of(script);
  if (!analysis) return;
  require_printable(analysis->opaque.value_or(""));
  for (size_t index = 0; index < analysis->commands.size(); ++index) {
    const FoundCommand& found = analysis->commands[index];
    require(!found.command.words.empty(), "a command has a word");
    require(!found.found_in || *found.found_in < index, "an outer command comes first");
    for (const Word& word : found.command.words) {
      require(word.known_bytes <= word.text.size(), "the known part lies within its word");
    }
  }
}

void check_verdict(std::string_view script) { decision_on(script); }

void check_deny_holds(std::string_view script) {
  require(decision_on(cat("mark x\n", script)) == Decision::kDeny, "nothing that follows a denied command lifts that");
}

void check_inner_shell(std::string_view script) {
  const auto runs_mark = [](const ShellAnalysis& analysis) {
    return std::ranges::any_of(analysis.commands,
                               [](const FoundCommand& found) { return found.command.words[0].text == "mark"; });
  };
  const std::optional<ShellAnalysis> direct = analysis_of(script);
  if (!direct || !(runs_mark(*direct) || direct->opaque)) return;
  const std::optional<ShellAnalysis> inner = analysis_of(cat("bash -c -- ", shell_word(script)));
  require(!inner || inner->opaque || (runs_mark(*inner) && !direct->opaque), "bash -c hides nothing");
}

void check_quoting(std::string_view lines) {
  std::vector<std::string> argv = {"tool"};
  std::string script = "tool";
  for (const std::string_view word : split(lines, '\t')) script += ' ' + shell_word(argv.emplace_back(word));
  require(literal_shell_words(script) == argv, "quoted words are literal");
  const std::optional<ShellAnalysis> analysis = analysis_of(script);
  if (!analysis) return;
  require(analysis->commands.size() == 1 && argv_of(analysis->commands[0].command) == argv, "quoted words stay words");

  const Command& command = analysis->commands[0].command;
  const Rules rules = {{"commands.allow", suggest_pattern(command, false)}};
  require(!command_pattern_problem(rules[0].text), "a suggested pattern is valid");
  require(CommandRules(rules).granting(command) != nullptr, "a suggested pattern grants its command");
}

void check_literal_words(std::string_view arguments) {
  const std::string script = cat("tool ", arguments);
  const std::optional<std::vector<std::string>> words = literal_shell_words(script);
  const std::optional<ShellAnalysis> analysis = words ? analysis_of(script) : std::nullopt;
  if (!analysis || analysis->opaque) return;
  require(analysis->commands.size() == 1 && argv_of(analysis->commands[0].command) == *words,
          "both readers split a plain command alike");
}

/// A pattern on the first line, then a script.
void check_command_pattern(std::string_view input) {
  const Rules rules = {{"commands.deny", std::string(take_line(input))}};
  if (const std::optional<std::string> problem = command_pattern_problem(rules[0].text)) {
    return require_printable(*problem);
  }
  const CommandRules compiled(rules);
  compiled.restricting_line(input);
  for (const FoundCommand& found : analysis_of(input).value_or(ShellAnalysis()).commands) {
    const bool is_restricted = compiled.restricting(found.command).rule != nullptr;
    require(is_restricted || compiled.granting(found.command) == nullptr, "a pattern denies all that it would allow");
  }
}

constexpr Target kShellChecks[] = {check_analysis, check_verdict,       check_deny_holds,     check_inner_shell,
                                   check_quoting,  check_literal_words, check_command_pattern};

}  // namespace

void fuzz_shell(std::string_view input) {
  const ReplacedDisk replaced(sample_files());
  const Target check = kShellChecks[take_choice(input, std::size(kShellChecks))];
  check(input);
}

}  // namespace policyc::fuzz
