#include "hooks/judge_commands.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/command_policy.h"
#include "compiler/policy/command_read_only.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

constexpr std::string_view kWideningSubcommands[] = {"allow", "install", "trust", "uninstall"};

/// Whoever allows `find *` does not mean every program that find can start.
bool rule_covers_inner_commands(const Command& outer) {
  return program_name(outer) != "find" && program_name(outer) != "watch";
}

/// Programs take their settings from upper-case names. zsh ties `path` to PATH.
bool is_script_variable(const std::string& name) {
  return has_only_safe_variables({.variables = {name}}) || (name == ascii_lower(name) && name != "path");
}

bool only_lists_approvals(const Command& command) {
  return command.words.size() > 2 && std::all_of(command.words.begin() + 2, command.words.end(), [](const Word& word) {
           return word.text == "--list" || word.text == "--json";
         });
}

std::string shown_command(const Command& command) {
  std::string text;
  for (const Word& word : command.words) {
    text += cat(text.empty() ? "" : " ", word.text);
    if (text.size() > kLongestShownText) break;
  }
  return shown_briefly(text);
}

Judgement by_command_rule(Decision decision, const Rule& rule, std::string_view lead) {
  Verdict verdict{decision, rule.str(), rule.origin.str()};
  std::string message = cat(lead, ' ', cite(verdict), '.');
  if (!rule.reason.empty()) message += cat(" Reason: ", printable(rule.reason));
  if (decision == Decision::kDeny && rule.origin.layer != Layer::kAdministrator) {
    verdict.remedy = cat("remove ", in_quotes(rule.text), " from ", verdict.source);
  }
  return {std::move(verdict), std::move(message)};
}

/// Finds the commands of a script that a list of allow or outside rules leaves out.
class Coverage {
 public:
  Coverage(const Rules& rules, std::string_view script, const ShellAnalysis& analysis, bool read_only_is_free)
      : rules_(rules), commands_(analysis.commands), read_only_is_free_(read_only_is_free) {
    first_rule = rules_.granting_line(script);
    covers_line = first_rule != nullptr;
    if (covers_line) return;
    inner_.resize(commands_.size());
    for (size_t i = 0; i < commands_.size(); ++i) {
      if (const std::optional<size_t> outer = commands_[i].found_in) inner_[*outer].push_back(i);
    }
    for (size_t i = 0; i < commands_.size(); ++i) {
      if (!commands_[i].found_in) visit(i);
    }
  }

  bool wraps_others(size_t index) const { return !inner_[index].empty(); }

  std::vector<size_t> left_out;
  const Rule* first_rule = nullptr;
  bool covers_line = false;  ///< One rule takes the line as a whole.
  bool relies_on_read_only = false;

 private:
  void visit(size_t index) {
    const Command& command = commands_[index].command;
    const Rule* rule = rules_.granting(command);
    if (rule != nullptr) {
      if (first_rule == nullptr) first_rule = rule;
      if (rule_covers_inner_commands(command)) return;
    } else if (read_only_is_free_ && is_read_only_command(command)) {
      relies_on_read_only = true;
    } else if (!is_transparent(index)) {
      left_out.push_back(index);
      if (rule_covers_inner_commands(command)) return;
    }
    for (const size_t inner : inner_[index]) visit(inner);
  }

  /// `./timeout` could be any program.
  bool is_transparent(size_t index) const {
    const Command& command = commands_[index].command;
    return wraps_others(index) && has_only_safe_variables(command) && program_name(command) == command.words[0].text &&
           std::ranges::all_of(inner_[index], [&](size_t inner) { return commands_[inner].stands_for_outer; });
  }

  CommandRules rules_;
  const std::vector<FoundCommand>& commands_;
  bool read_only_is_free_;
  std::vector<std::vector<size_t>> inner_;
};

class CommandJudge {
 public:
  CommandJudge(const PolicyView& policy, std::string_view script, const ShellAnalysis& analysis, bool confined)
      : policy_(policy),
        settings_(policy.settings.commands),
        script_(script),
        analysis_(analysis),
        confined_(confined) {}

  Judgement judge() const {
    std::optional<Judgement> denied = restricted(settings_.deny, Decision::kDeny);
    if (denied && denied->verdict.decision == Decision::kDeny) return *denied;
    if (auto found = widens_policy()) return *found;
    // A prompt must say that the command leaves the sandbox, whichever other rule would also have asked.
    if (auto found = denied ? denied : outside()) return *found;
    if (auto found = restricted(settings_.ask, Decision::kAsk)) return *found;
    if (auto found = opaque()) return *found;
    return unrestricted();
  }

 private:
  std::optional<Judgement> restricted(const Rules& list, Decision decision) const {
    if (list.empty()) return std::nullopt;
    const CommandRules rules(list);
    const std::string_view verb = decision == Decision::kDeny ? " is denied by" : " needs approval under";
    std::optional<Judgement> possible;
    for (const FoundCommand& found : analysis_.commands) {
      const CommandMatch match = rules.restricting(found.command);
      if (match.is_certain) return by_command_rule(decision, *match.rule, cat(shown_command(found.command), verb));
      if (match.rule != nullptr && !possible) {
        possible = by_command_rule(Decision::kAsk, *match.rule,
                                   cat(shown_command(found.command), " needs approval: once expanded, it could match"));
      }
    }
    const Rule* rule = rules.restricting_line(script_);
    return rule != nullptr ? by_command_rule(decision, *rule, cat(shown_briefly(script_), verb)) : possible;
  }

  bool is_widening(const Command& command) const {
    const std::string_view name = program_name(command);
    if ((name != "policyc" && name != name_of(policy_.places.executable)) || command.words.size() < 2) return false;
    const Word& subcommand = command.words[1];
    if (subcommand.kind != Word::Kind::kLiteral) return true;
    if (subcommand.text == "allow" && only_lists_approvals(command)) return false;
    const bool only_helps = command.words.size() == 3 && command.words[2].text == "--help";
    return !only_helps && std::ranges::count(kWideningSubcommands, subcommand.text) > 0;
  }

  std::optional<Judgement> widens_policy() const {
    for (const FoundCommand& found : analysis_.commands) {
      if (!is_widening(found.command)) continue;
      // An approval's prompt must not carry other commands, nor a `cd` to another workspace.
      if (found.command.words[1].text == "allow" && (confined_ || analysis_.commands.size() > 1)) {
        return Judgement{{Decision::kDeny, "only a person may widen the policy", std::string(kBuiltIn)},
                         cat(shown_command(found.command),
                             " changes what the sandbox allows, which takes a person outside the sandbox.",
                             settings_.no_escalation
                                 ? ""
                                 : " To ask them, send just this, with nothing else on the line: policyc allow HOST")};
      }
      const Verdict verdict{confined_ ? Decision::kDeny : Decision::kAsk, "only a person may widen the policy",
                            std::string(kBuiltIn)};
      return Judgement{verdict,
                       cat(shown_command(found.command), " changes what the sandbox allows, which takes a person.",
                           confined_ ? how_to_escalate(policy_.settings) : "")};
    }
    return std::nullopt;
  }

  std::optional<Judgement> outside() const {
    if (settings_.outside.empty() || settings_.no_escalation) return std::nullopt;
    if (analysis_.opaque || !analysis_.redirections.empty() || !analysis_.assigned.empty()) return std::nullopt;
    const Coverage coverage(settings_.outside, script_, analysis_, false);
    if (!coverage.left_out.empty() || coverage.first_rule == nullptr) return std::nullopt;
    Judgement judgement =
        by_command_rule(Decision::kAsk, *coverage.first_rule,
                        cat(shown_briefly(script_), " runs outside the sandbox, with approval, under"));
    judgement.runs_outside = true;
    return judgement;
  }

  std::optional<Judgement> opaque() const {
    if (!analysis_.opaque) return std::nullopt;
    const Rules& rules = settings_.deny.empty() ? settings_.ask : settings_.deny;
    if (rules.empty() && !settings_.ask_by_default) return std::nullopt;
    const Origin& origin = rules.empty() ? *settings_.ask_by_default : rules.front().origin;
    return Judgement{
        {Decision::kAsk, cat("the command rules cannot see all that it runs: ", *analysis_.opaque), origin.str()},
        cat("This needs approval, because the command rules cannot see all that it runs: ", *analysis_.opaque,
            ". A line that spells out its commands needs none.")};
  }

  Judgement unrestricted() const {
    const Coverage coverage(settings_.allow, script_, analysis_, settings_.ask_by_default.has_value());
    // Only a rule vouches for a write: `echo` is free, but `echo x > file` is not read-only.
    const bool writes = (coverage.relies_on_read_only || coverage.first_rule == nullptr) &&
                        std::ranges::any_of(analysis_.redirections, [](const Redirection& redirection) {
                          return redirection.writes && redirection.path.text != "/dev/null";
                        });
    const bool assigns = !std::ranges::all_of(analysis_.assigned, is_script_variable);
    const bool needs_line_rule = (writes || assigns) && !coverage.covers_line;
    if (settings_.ask_by_default && (needs_line_rule || !coverage.left_out.empty())) {
      return asked_by_default(coverage, needs_line_rule);
    }
    if (coverage.left_out.empty() && coverage.first_rule != nullptr) {
      return {{Decision::kAllow, coverage.first_rule->str(), coverage.first_rule->origin.str()}};
    }
    return {{Decision::kAllow, settings_.ask_by_default ? "a read-only command" : "no rule restricts it",
             std::string(kBuiltIn)}};
  }

  Judgement asked_by_default(const Coverage& coverage, bool needs_line_rule) const {
    Verdict verdict{Decision::kAsk, R"(commands.default = "ask")", settings_.ask_by_default->str()};
    const std::vector<std::string> patterns = needs_line_rule ? whole_line_pattern() : suggested_patterns(coverage);
    if (!patterns.empty()) verdict.remedy = cat("commands.allow = [", join(patterns, ", "), ']');
    const std::string subject = coverage.left_out.empty()
                                    ? shown_briefly(script_)
                                    : shown_command(analysis_.commands[coverage.left_out[0]].command);
    std::string message = cat(subject, " needs approval under ", cite(verdict), '.', how_to_allow(verdict));
    return {std::move(verdict), std::move(message)};
  }

  std::vector<std::string> suggested_patterns(const Coverage& coverage) const {
    constexpr size_t kMostPatterns = 8;
    std::vector<std::string> patterns;
    for (const size_t index : coverage.left_out) {
      const Command& command = analysis_.commands[index].command;
      const Rules trial = {{.text = suggest_pattern(command, !coverage.wraps_others(index))}};
      if (CommandRules(trial).granting(command) == nullptr) return whole_line_pattern();
      std::string pattern = in_quotes(trial[0].text);
      if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(std::move(pattern));
      if (patterns.size() > kMostPatterns) return whole_line_pattern();
    }
    return patterns;
  }

  /// None for a line that is too long to be of use as a rule.
  std::vector<std::string> whole_line_pattern() const {
    if (script_.size() > 2 * kLongestShownText) return {};
    return {in_quotes(suggest_line_pattern(script_))};
  }

  const PolicyView& policy_;
  const CommandSettings& settings_;
  std::string_view script_;
  const ShellAnalysis& analysis_;
  bool confined_;
};

}  // namespace

Judgement judge_commands(const PolicyView& policy, std::string_view script, const ShellAnalysis& analysis,
                         bool confined) {
  return CommandJudge(policy, script, analysis, confined).judge();
}

}  // namespace policyc
