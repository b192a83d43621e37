#include "cli/lsp/vocabulary.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/sources/built_in.h"
#include "compiler/targets/syscall_table.h"

namespace policyc::lsp {
namespace {

/// The usual values of keys whose check cannot list them.
constexpr std::pair<std::string_view, std::string_view> kUsualValues[] = {
    {"version", "1"},
    {"commands.default", "allow ask"},
    {"network.http.methods", "GET HEAD POST PUT PATCH DELETE OPTIONS"},
    {"test.expect", "allow ask deny"},
};

Term section_term(std::string_view name) {
  std::vector<std::string> keys;
  for (const Key& key : policy_keys()) {
    if (is_named_by(key, name)) keys.push_back(cat('`', key.name.substr(name.size() + 1), '`'));
  }
  return {.path = std::string(name), .doc = cat("Its keys are ", join(keys, ", "), '.')};
}

/// The table's text is plain, and has stars that Markdown would take for emphasis.
std::string with_patterns_as_code(std::string_view doc) {
  std::vector<std::string> words;
  for (const std::string_view word : split(doc, ' ')) {
    const size_t end = word.find_last_not_of(".,") + 1;
    const bool is_pattern = word.find_first_of("*[<") != std::string_view::npos;
    words.push_back(is_pattern ? cat('`', word.substr(0, end), '`', word.substr(end)) : std::string(word));
  }
  return join(words, " ");
}

std::vector<Term> list_terms() {
  std::vector<Term> terms;
  for (const Key& key : policy_keys()) {
    const std::string_view section = key.name.substr(0, key.name.find('.'));
    if (section != key.name && std::ranges::count(terms, section, &Term::path) == 0) {
      terms.push_back(section_term(section));
    }
    terms.push_back({std::string(key.name), key.type, key.effect, key.problem, with_patterns_as_code(key.doc)});
    for (const Field& field : key.fields) {
      terms.push_back({cat(key.name, '.', field.name), field.type, KeyEffect::kNone, field.problem,
                       with_patterns_as_code(field.doc), field.is_required});
    }
    if (key.type != ValueType::kRuleList) continue;
    terms.push_back({cat(key.name, ".pattern"), ValueType::kString, key.effect, key.problem,
                     "The commands that the rule is for, such as `git push *`.", true});
    terms.push_back({cat(key.name, ".reason"), ValueType::kString, KeyEffect::kNone, nullptr,
                     "Shown with the decision, such as what to do instead."});
  }
  return terms;
}

std::string_view effect_sentence(KeyEffect effect) {
  switch (effect) {
    case KeyEffect::kTightens:
      return "Tightens the sandbox, so it needs no trust.";
    case KeyEffect::kWidens:
      return "Widens the sandbox. In a workspace's policy it counts only after `policyc trust`.";
    case KeyEffect::kTightensIfTrue:
      return "Tightens the sandbox if `true`, and widens it if `false`.";
    case KeyEffect::kTightensIfFalse:
      return "Tightens the sandbox if `false`, and widens it if `true`.";
    case KeyEffect::kTightensIfAsk:
      return "Tightens the sandbox if `ask`, and widens it if `allow`.";
    case KeyEffect::kWidensItsKind:
      return "The first rule for a host tightens the sandbox, and each further one widens it.";
    case KeyEffect::kNone:
      break;
  }
  return {};
}

void add_preset_choices(std::vector<Choice>& choices) {
  constexpr std::string_view kFolder = "presets/";
  for (const BuiltInFile& file : built_in_files()) {
    if (!file.name.starts_with(kFolder)) continue;
    choices.push_back({cat(kPresetPrefix, file.name.substr(kFolder.size(), file.name.rfind('.') - kFolder.size())),
                       cat("```toml\n", trim(file.content), "\n```")});
  }
}

void add_syscall_choices(std::vector<Choice>& choices, bool to_allow) {
  for (const SyscallGroup& group : syscall_groups()) {
    if (to_allow && group.treatment != Treatment::kOptIn) continue;  // Listing another would change nothing.
    const std::string doc = group.treatment == Treatment::kOptIn ? cat("Refused by default: ", group.reason) : "";
    for (const std::string_view name : split(group.names, ' ')) choices.push_back({std::string(name), doc});
  }
}

}  // namespace

bool Term::is_list() const {
  return type == ValueType::kStringList || type == ValueType::kIntegerList || type == ValueType::kRuleList ||
         type == ValueType::kTableList;
}

bool Term::holds_strings() const {
  return type == ValueType::kString || type == ValueType::kStringList || type == ValueType::kRuleList;
}

std::string Term::header() const {
  if (type == ValueType::kTableList) return cat("[[", path, "]]");
  return is_table() ? cat('[', path, ']') : "";
}

std::string_view Term::type_name() const {
  if (!type) return "section";
  switch (*type) {
    case ValueType::kVersion:
    case ValueType::kInteger:
      return "integer";
    case ValueType::kBoolean:
      return "true or false";
    case ValueType::kIntegerList:
      return "list of integers";
    case ValueType::kStringList:
      return "list of strings";
    case ValueType::kRuleList:
      return "list of patterns, or of { pattern, reason }";
    case ValueType::kStringTable:
      return "table of strings";
    case ValueType::kTableList:
      return "list of tables";
    case ValueType::kString:
      break;
  }
  return "string";
}

std::string Term::documentation() const {
  std::string text = cat('`', path, "`: ", type_name(), is_required ? ", required" : "", "\n\n", doc);
  if (effect != KeyEffect::kNone) text += cat("\n\n", effect_sentence(effect));
  return text;
}

const std::vector<Term>& policy_terms() {
  static const std::vector<Term> terms = list_terms();
  return terms;
}

const Term* find_term(std::string_view path) {
  const auto term = std::ranges::find(policy_terms(), path, &Term::path);
  return term == policy_terms().end() ? nullptr : &*term;
}

std::vector<Choice> choices_for(const Term& term) {
  std::vector<Choice> choices;
  if (term.type == ValueType::kBoolean) choices = {{"true"}, {"false"}};
  if (term.path == "extends") add_preset_choices(choices);
  if (term.prefix() == "syscalls.") add_syscall_choices(choices, term.effect == KeyEffect::kWidens);
  if (term.path == "lock") {
    for (const Term& locked : policy_terms()) choices.push_back({locked.path, locked.doc});
  }
  for (const auto& [path, values] : kUsualValues) {
    if (path != term.path) continue;
    for (const std::string_view value : split(values, ' ')) choices.push_back({std::string(value)});
  }
  if (term.problem != nullptr) {
    std::erase_if(choices, [&](const Choice& choice) { return term.problem(choice.text).has_value(); });
  }
  return choices;
}

}  // namespace policyc::lsp
