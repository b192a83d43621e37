// Compares the variables that a command gets. Names are searched as paths are: see paths.cpp.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "compiler/diff/name_classes.h"
#include "compiler/policy/environment_policy.h"
#include "compiler/policy/path_pattern.h"

namespace policyc::diff {
namespace {

/// The value may be a secret, and is left out.
Verdict cite_variable_rule(Decision decision, const Rule& rule) {
  if (rule.key != "environment.set") return by_rule(decision, rule);
  return {decision, cat(rule.key, '.', printable(rule.text.substr(0, rule.text.find('='))), " = ..."),
          rule.origin.str()};
}

/// The defaults' patterns match in any case.
std::string variable_pattern(const Rule& rule) {
  if (rule.origin.layer != Layer::kDefaults) return rule.text;
  std::string pattern;
  for (const char c : rule.text) {
    pattern += c >= 'A' && c <= 'Z' ? cat('[', c, static_cast<char>(c - 'A' + 'a'), ']') : std::string(1, c);
  }
  return pattern;
}

/// What lets the caller's own value through. A variable that is set, or is a credential, keeps it out as a deny does.
struct Passage {
  explicit Passage(const Settings& settings) : rules{settings.environment.allow, settings.environment.deny, {}} {
    for (const Rule& rule : rules.deny) deny_verdicts.push_back(by_rule(Decision::kDeny, rule));
    for (const Rules* masks : {&settings.environment.set, &settings.network.credentials}) {
      for (const Rule& rule : *masks) {
        rules.deny.push_back({rule.key, escape_wildcards(rule.text.substr(0, rule.text.find('='))), rule.origin});
        deny_verdicts.push_back(cite_variable_rule(Decision::kDeny, rule));
      }
    }
    for (const Rule& rule : rules.allow) allows.push_back(rule.text);
    for (const Rule& rule : rules.deny) denies.push_back(variable_pattern(rule));
  }

  bool passes(const std::string& name, const char* value) const {
    return !filter_environment(rules, {{name, value}}).empty();
  }

  Verdict cite(const std::string& name, Decision decision) const {
    const bool allowed = decision == Decision::kAllow;
    const std::vector<std::string>& patterns = allowed ? allows : denies;
    for (size_t i = patterns.size(); i-- > 0;) {
      if (name_matches(patterns[i], name)) return allowed ? by_rule(decision, rules.allow[i]) : deny_verdicts[i];
    }
    return by_default(decision, allowed ? "passed on unless removed" : "it holds a URL with a password");
  }

  EnvironmentSettings rules;
  std::vector<Verdict> deny_verdicts;
  std::vector<std::string> allows;
  std::vector<std::string> denies;
};

bool probe_variable(Comparison& comparison, const Passage& before, const Passage& after, const std::string& name) {
  for (const char* value : {"1", "https://user:password@example.com"}) {
    if (before.passes(name, value) || !after.passes(name, value)) continue;
    comparison.add({"variable", name, before.passes(name, "1") ? "if it holds a URL with a password" : "",
                    before.cite(name, Decision::kDeny), after.cite(name, Decision::kAllow)});
    return true;
  }
  return false;
}

void search_variables(Comparison& comparison, const Passage& before, const Passage& after,
                      std::vector<std::string> patterns) {
  for (size_t known = 0; known < patterns.size();) {
    known = patterns.size();
    for (const std::string& name : name_classes(patterns, '=', true, comparison.work)) {
      comparison.work.spend(4 *
                            (before.allows.size() + before.denies.size() + after.allows.size() + after.denies.size()));
      if (probe_variable(comparison, before, after, name)) return;
      for (const std::vector<std::string>* clearing : {&before.allows, &after.denies}) {
        for (const std::string& pattern : *clearing) {
          if (name_matches(pattern, name) && std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
        }
      }
    }
  }
}

void compare_assignments(Comparison& comparison) {
  const auto final_rules = [](const Policy& policy) {
    std::map<std::string, const Rule*> by_name;
    for (const Rule& rule : policy.settings.environment.set) by_name[rule.text.substr(0, rule.text.find('='))] = &rule;
    return by_name;
  };
  const std::map<std::string, const Rule*> before = final_rules(comparison.before);
  for (const auto& [name, rule] : final_rules(comparison.after)) {
    const auto old = before.find(name);
    if (old != before.end() && old->second->text == rule->text) continue;
    comparison.add({"set", name, old == before.end() ? "" : "to another value",
                    old == before.end() ? by_default(Decision::kDeny, "not set")
                                        : cite_variable_rule(Decision::kDeny, *old->second),
                    cite_variable_rule(Decision::kAllow, *rule)});
  }
}

}  // namespace

void compare_environment(Comparison& comparison) {
  compare_assignments(comparison);
  const Passage before(comparison.before.settings);
  const Passage after(comparison.after.settings);
  const auto search = [&](const Rule& rule, bool is_added, const std::vector<std::string>& patterns) {
    if (comparison.work.within_share([&] { search_variables(comparison, before, after, patterns); })) return;
    comparison.add_undecided("variable", rule, is_added, kTooMuchWork);
  };
  std::set<std::string> known(before.allows.begin(), before.allows.end());
  for (const Rule& rule : after.rules.allow) {
    if (known.insert(rule.text).second) search(rule, true, {rule.text});
  }
  // A written deny is stronger than a default with the same pattern, which `allow` reopens.
  known.clear();
  for (const Rule& rule : after.rules.deny) {
    if (rule.origin.layer != Layer::kDefaults) known.insert(rule.text);
  }
  for (const Rule& rule : before.rules.deny) {
    if (rule.origin.layer == Layer::kDefaults || !known.insert(rule.text).second) continue;
    std::vector<std::string> patterns = {rule.text};
    patterns.insert(patterns.end(), after.allows.begin(), after.allows.end());
    search(rule, false, patterns);
  }
}

}  // namespace policyc::diff
