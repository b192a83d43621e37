#include "compiler/diff/command_shape.h"

#include <algorithm>

#include "base/text.h"

namespace policyc::diff {
namespace {

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string subject_of_pattern(std::string_view text, const CommandPattern& pattern) {
  // After two backslashes, whether a star is a wildcard depends on the quotes.
  if (text.find("\\\\*") != std::string_view::npos || text.find(kAnyText) != std::string_view::npos) return {};
  text = trim(text);
  const bool is_prefix = text.ends_with(":*");
  std::string marked(is_prefix ? text.substr(0, text.size() - 2) : text);
  for (size_t i = 0; i < marked.size(); ++i) {
    if (marked[i] == '*' && (i == 0 || marked[i - 1] != '\\')) marked[i] = kAnyText;
  }
  std::string subject = line_as_subject(marked);
  if (is_prefix) subject += subject.ends_with(kWordBreak) ? cat(kAnyText) : cat(kWordBreak, kAnyText);
  for (size_t i = 0; i < pattern.variables().size(); ++i) subject.erase(0, subject.find(kWordBreak) + 1);
  return pattern.matches(subject, true) ? subject : std::string();
}

CommandShape shape_of_pattern(const Rule& rule) {
  const CommandPattern pattern(rule.text);
  CommandShape shape{&rule, pattern, pattern.first_words(), subject_of_pattern(rule.text, pattern)};
  shape.is_prefix = !shape.subject.empty() && shape.subject.find(kAnyText) == shape.subject.size() - 1;
  shape.has_operator = rule.text.find_first_of("|&;<>") != std::string::npos;
  shape.identity = cat("pattern ", rule.text);
  return shape;
}

CommandShape shape_of_words(const Rule& rule, const std::vector<std::string>& words) {
  CommandShape shape{&rule, std::nullopt, words, cat(join(words, {&kWordBreak, 1}), kWordBreak, kAnyText), true};
  const auto& paths = rule.prefix->program_paths;
  shape.identity = cat("prefix ", shape.subject, paths ? cat('=', join(*paths, {&kWordBreak, 1})) : "");
  return shape;
}

bool starts_with_all(const CommandShape& narrow, const CommandShape& wide) {
  return wide.words.size() <= narrow.words.size() &&
         std::equal(wide.words.begin(), wide.words.end(), narrow.words.begin());
}

/// No literal of `wide` matches `kAnyText`, so each wildcard of `narrow` falls within one of its own.
bool matches_subject(const CommandShape& wide, const CommandShape& narrow, bool exact_breaks) {
  const std::string_view subject = narrow.subject;
  if (!wide.pattern || wide.subject.empty() || subject.empty() || !wide.pattern->matches(subject, exact_breaks)) {
    return false;
  }
  // `git *` also matches `git`, and so does `git **`.
  const size_t first = subject.find(kAnyText);
  const bool may_end_early = first != std::string_view::npos && first > 0 && subject[first - 1] == kWordBreak &&
                             subject.find_first_not_of(kAnyText, first) == std::string_view::npos;
  return !may_end_early || wide.pattern->matches(subject.substr(0, first - 1), exact_breaks);
}

bool has_variables(const CommandShape& shape) { return shape.pattern && !shape.pattern->variables().empty(); }

bool is_subset(const std::vector<std::string>& part, const std::vector<std::string>& whole) {
  return std::ranges::all_of(part, [&](const std::string& item) { return std::ranges::count(whole, item) > 0; });
}

std::string script_from(const std::string& subject, std::string_view filler) {
  std::vector<std::string> words;
  for (size_t at = 0; at <= subject.size();) {
    const size_t end = std::min(subject.find(kWordBreak, at), subject.size());
    const std::string word = subject.substr(at, end - at);
    const bool is_operator = !word.empty() && word.find_first_not_of("|&;<>") == std::string::npos;
    const std::string filled = replaced(word, {&kAnyText, 1}, filler);
    if (!filled.empty() || word.empty()) words.push_back(is_operator ? word : shell_word(filled));
    at = end + 1;
  }
  return join(words, " ");
}

}  // namespace

std::vector<CommandShape> shapes_of(const Rules& rules, Work& work) {
  constexpr size_t kStepsPerWord = 200;
  std::vector<CommandShape> shapes;
  for (const Rule& rule : rules) {
    if (!rule.prefix) {
      shapes.push_back(shape_of_pattern(rule));
      continue;
    }
    std::vector<std::vector<std::string>> choices(rule.prefix->words.empty() ? 0 : 1);
    for (const std::vector<std::string>& alternatives : rule.prefix->words) {
      std::vector<std::vector<std::string>> longer;
      for (const std::vector<std::string>& choice : choices) {
        work.spend(kStepsPerWord * alternatives.size() * (choice.size() + 1));
        for (const std::string& word : alternatives) longer.emplace_back(choice).push_back(word);
      }
      choices = std::move(longer);
    }
    for (const std::vector<std::string>& choice : choices) shapes.push_back(shape_of_words(rule, choice));
  }
  return shapes;
}

bool restricts_all_of(const CommandShape& wide, const CommandShape& narrow) {
  if (!wide.pattern) return !narrow.pattern && starts_with_all(narrow, wide);
  if (narrow.has_operator && !wide.has_operator) return false;
  if (!matches_subject(wide, narrow, false)) return false;
  if (has_variables(wide) && !(narrow.pattern && is_subset(wide.pattern->variables(), narrow.pattern->variables()))) {
    return false;
  }
  // A rule that names its program also asks when an unknown word could make it match.
  if (narrow.words.empty() || (narrow.pattern && wide.subject == narrow.subject)) return true;
  if (!wide.is_prefix || !starts_with_all(narrow, wide)) return false;
  if (wide.words.empty()) return wide.pattern->partial_word().size() <= narrow.words[0].size();
  return wide.pattern->partial_word().empty() || (narrow.pattern && wide.words.size() == narrow.words.size());
}

bool grants_all_of(const CommandShape& wide, const CommandShape& narrow) {
  if (wide.pattern && wide.rule->text == "*") return true;
  if (narrow.pattern && narrow.rule->text == "*") return false;
  if (has_variables(narrow)) return true;  // It grants only its own line.
  if (wide.pattern) {
    const bool takes_paths = !narrow.pattern && narrow.rule->prefix->program_paths != std::vector<std::string>();
    return !takes_paths && !has_variables(wide) && matches_subject(wide, narrow, true);
  }
  if (!starts_with_all(narrow, wide)) return false;
  if (narrow.pattern) {
    // A prefix takes only literal words, and a pattern also takes a glob as it is written.
    const auto is_plain = [](const std::string& word) { return word.find_first_of("*?[~{(\x01") == std::string::npos; };
    return std::ranges::all_of(wide.words, is_plain);
  }
  const auto& wide_paths = wide.rule->prefix->program_paths;
  const auto& narrow_paths = narrow.rule->prefix->program_paths;
  return !wide_paths || (narrow_paths && is_subset(*narrow_paths, *wide_paths));
}

bool overrides_all_of(const CommandShape& wide, const CommandShape& narrow) {
  if (narrow.pattern && narrow.rule->text == "*") return false;
  if (has_variables(narrow)) return true;
  return wide.pattern ? !has_variables(wide) && matches_subject(wide, narrow, false) : starts_with_all(narrow, wide);
}

std::string whole_line_of(const CommandShape& shape) { return replaced(shape.rule->text, "\\*", "*"); }

std::vector<std::string> sample_scripts(const CommandShape& shape) {
  std::string variables;
  if (shape.pattern) {
    for (const std::string& name : shape.pattern->variables()) variables += cat(name, "=x ");
  }
  const std::string plain = script_from(shape.subject, "x");
  std::vector<std::string> scripts = {plain, script_from(shape.subject, ""), script_from(shape.subject, "unlisted"),
                                      plain + " > x", "/usr/bin/" + plain};
  if (!shape.pattern && shape.rule->prefix->program_paths) {
    for (const std::string& path : *shape.rule->prefix->program_paths) {
      scripts.push_back(cat(shell_word(path), plain.substr(plain.find(' '))));
    }
  }
  std::string start;
  for (const std::string& word : shape.words) {
    if (!start.empty()) scripts.insert(scripts.end(), {start + "$X", cat(start, word.substr(0, 1), '*')});
    start += shell_word(word) + ' ';
  }
  scripts.push_back(start + "$X");
  if (const size_t last = shape.subject.rfind(kWordBreak); last != std::string::npos) {
    scripts.push_back(script_from(std::string(shape.subject).replace(last, 1, " "), "x"));
  }
  for (std::string& script : scripts) script.insert(0, variables);
  scripts.insert(scripts.end(), {whole_line_of(shape), "$X"});
  std::erase_if(scripts, [](const std::string& script) { return trim(script).empty(); });
  return scripts;
}

}  // namespace policyc::diff
