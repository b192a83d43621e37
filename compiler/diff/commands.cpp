// Compares command rules. Each deny or ask rule that went, and each grant that came, is either proved to be included in
// another rule, or shown to matter by a script that the real judge treats more leniently, or else undecided.
#include <algorithm>

#include "compiler/diff/command_shape.h"

namespace policyc::diff {
namespace {

using Shapes = std::vector<CommandShape>;
using Inclusion = bool (*)(const CommandShape& wide, const CommandShape& narrow);

/// An outside rule turns "allow" into "ask", yet is a grant. So what runs inside is compared without them.
Settings without_outside(Settings settings) {
  settings.commands.outside.clear();
  return settings;
}

class CommandComparison {
 public:
  explicit CommandComparison(Comparison& comparison)
      : comparison_(comparison),
        before_(comparison.before.settings.commands),
        after_(comparison.after.settings.commands),
        old_inside_(without_outside(comparison.before.settings)),
        new_inside_(without_outside(comparison.after.settings)),
        new_denies_(shapes(after_.deny)),
        new_stops_(shapes(after_.ask)) {
    new_stops_.insert(new_stops_.end(), new_denies_.begin(), new_denies_.end());
  }

  void compare() {
    compare_restrictions(before_.deny, new_denies_);
    compare_restrictions(before_.ask, new_stops_);
    if (before_.ask_by_default && after_.ask_by_default) {
      compare_grants(after_.allow, shapes(before_.allow), new_stops_, false);
    } else if (before_.ask_by_default && !any_widens({"unlisted-command", "$X", "> x"}, false)) {
      comparison_.add({"command",
                       R"(commands.default = "allow")",
                       "no example was found",
                       {Decision::kAsk, R"(commands.default = "ask")", before_.ask_by_default->str()},
                       {},
                       false});
    }
    if (after_.no_escalation) return;
    if (before_.no_escalation) {
      comparison_.add({"escalation",
                       "any command",
                       "with approval",
                       {Decision::kDeny, "commands.escalate = false", before_.no_escalation->str()},
                       by_default(Decision::kAsk, "commands.escalate = true")});
    }
    compare_grants(after_.outside, before_.no_escalation ? Shapes() : shapes(before_.outside), new_denies_, true);
  }

 private:
  Shapes shapes(const Rules& rules) { return shapes_of(rules, comparison_.work); }

  static std::set<std::string> identities(const Shapes& list) {
    std::set<std::string> known;
    for (const CommandShape& shape : list) known.insert(shape.identity);
    return known;
  }

  bool is_included(const CommandShape& narrow, const Shapes& list, Inclusion includes) {
    comparison_.work.spend(list.size());
    return std::ranges::any_of(list, [&](const CommandShape& wide) { return includes(wide, narrow); });
  }

  void compare_restrictions(const Rules& rules, const Shapes& kept) {
    const std::set<std::string> known = identities(kept);
    for (const CommandShape& shape : shapes(rules)) {
      if (known.contains(shape.identity) || is_included(shape, kept, restricts_all_of)) continue;
      if (any_widens(sample_scripts(shape), false)) continue;
      comparison_.add_undecided("command", *shape.rule, false, "no one rule includes it, and no example was found");
    }
  }

  void compare_grants(const Rules& rules, const Shapes& earlier, const Shapes& overriding, bool outside) {
    const std::set<std::string> known = identities(earlier);
    for (const CommandShape& shape : shapes(rules)) {
      if (known.contains(shape.identity)) continue;
      if (is_included(shape, earlier, grants_all_of) || is_included(shape, overriding, overrides_all_of)) {
        if (shape.pattern) any_widens({whole_line_of(shape)}, outside);
      } else if (!any_widens(sample_scripts(shape), outside)) {
        comparison_.add_undecided(outside ? "outside" : "command", *shape.rule, true,
                                  "no one earlier rule includes it, and no example was found");
      }
    }
  }

  bool any_widens(const std::vector<std::string>& scripts, bool outside) {
    constexpr size_t kStepsPerScript = 2000;
    const Policy& before = comparison_.before;
    const Policy& after = comparison_.after;
    const size_t rule_count = new_stops_.size() + after_.allow.size() + after_.outside.size() + before_.deny.size() +
                              before_.ask.size() + before_.allow.size() + before_.outside.size();
    return std::ranges::any_of(scripts, [&](const std::string& script) {
      comparison_.work.spend(kStepsPerScript + 10 * rule_count);
      const ScriptAnswer was = comparison_.judge(before, outside ? before.settings : old_inside_, script);
      const ScriptAnswer is = comparison_.judge(after, outside ? after.settings : new_inside_, script);
      const bool widens = outside ? is.runs_outside && !was.runs_outside : is.verdict.decision < was.verdict.decision;
      if (widens) comparison_.add({outside ? "outside" : "command", script, "", was.verdict, is.verdict});
      return widens;
    });
  }

  Comparison& comparison_;
  const CommandSettings& before_;
  const CommandSettings& after_;
  Settings old_inside_;
  Settings new_inside_;
  Shapes new_denies_;
  Shapes new_stops_;  ///< The ask and deny rules.
};

}  // namespace

void compare_commands(Comparison& comparison) { CommandComparison(comparison).compare(); }

}  // namespace policyc::diff
