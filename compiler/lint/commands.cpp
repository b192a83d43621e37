// Checks the command rules, by putting examples of each to the matcher that the hook uses.
#include <algorithm>

#include "base/text.h"
#include "compiler/lint/findings.h"
#include "compiler/policy/command_policy.h"

namespace policyc {
namespace {

/// Each runs whatever code it is given.
constexpr std::string_view kRunsAnyCode[] = {
    "sh -c any",   "bash -c any", "zsh -c any", "dash -c any",    "fish -c any",      "env any",        "sudo any",
    "xargs any",   "eval any",    "nohup any",  "timeout 1 any",  "python -c any",    "python3 -c any", "node -e any",
    "perl -e any", "ruby -e any", "npx any",    "/bin/sh -c any", "/bin/bash -c any",
};

Command command_of_words(std::string_view text, char separator) {
  Command command;
  for (const std::string_view word : split(text, separator)) command.words.push_back({std::string(word)});
  return command;
}

/// Commands that stand for all that `rule` matches; none if there would be too many. A `*` stays in them as a
/// character, which only another wildcard matches.
std::vector<Command> examples_of_rule(const Rule& rule) {
  constexpr size_t kMostExamples = 256;
  std::vector<Command> examples(1);
  if (rule.prefix) {
    for (const std::vector<std::string>& choices : rule.prefix->words) {
      if (examples.size() * choices.size() > kMostExamples) return {};
      std::vector<Command> longer;
      for (const Command& start : examples) {
        for (const std::string& choice : choices) longer.emplace_back(start).words.push_back({choice});
      }
      examples = std::move(longer);
    }
    for (Command& example : examples) example.words.push_back({"*"});
  } else {
    std::string text(trim(rule.text));
    if (text.ends_with(":*")) text[text.size() - 2] = ' ';
    examples[0] = command_of_words(line_as_subject(text), kWordBreak);
    if (examples[0].words.empty()) return {};
  }
  for (size_t i = 0, count = examples.size(); i < count; ++i) {
    if (examples[i].words.size() < 2 || examples[i].words.back().text != "*") continue;
    Command bare = examples[i];
    bare.words.pop_back();
    examples.push_back(std::move(bare));
  }
  return examples;
}

void find_shadowed_commands(const Rules& rules, const Rules& stronger, Findings& findings) {
  const CommandRules matcher(stronger);
  for (const Rule& rule : rules) {
    const Rule* winner = nullptr;
    const auto is_beaten = [&](const Command& example) {
      const CommandMatch match = matcher.restricting(example);
      if (winner == nullptr) winner = match.rule;
      return match.is_certain;
    };
    if (std::ranges::all_of(examples_of_rule(rule), is_beaten) && winner != nullptr) {
      findings.add_shadowed(rule, *winner);
    }
  }
}

}  // namespace

void lint_commands(const CommandSettings& settings, Findings& findings) {
  Rules restrictions = settings.deny;
  restrictions.insert(restrictions.end(), settings.ask.begin(), settings.ask.end());
  find_shadowed_commands(settings.allow, restrictions, findings);
  find_shadowed_commands(settings.ask, settings.deny, findings);
  find_shadowed_commands(settings.outside, settings.deny, findings);

  if (settings.no_escalation && !settings.outside.empty()) {
    return findings.add(
        "shadowed-rule", settings.outside.front(),
        cat("never applies under policyc, nor does any other rule of that list, because ",
            settings.no_escalation->str(), " forbids leaving the sandbox; remove them, or that setting"));
  }
  const CommandRules denies(settings.deny);
  for (const Rule& rule : settings.outside) {
    const Rules alone = {rule};
    const CommandRules matcher(alone);
    for (const std::string_view text : kRunsAnyCode) {
      const Command example = command_of_words(text, ' ');
      if (matcher.granting(example) == nullptr || denies.restricting(example).is_certain) continue;
      findings.add("broad-outside", rule,
                   cat("takes ", example.words[0].text,
                       " out of the sandbox, and with it any code, behind one prompt; name the programs that need it"));
      break;
    }
  }
}

}  // namespace policyc
