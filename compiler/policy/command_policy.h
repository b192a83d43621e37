// Answers which command rule one argv falls under: for `explain` and the hook alike.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/command.h"
#include "compiler/policy/command_pattern.h"
#include "compiler/policy/settings.h"

namespace policyc {

struct CommandMatch {
  const Rule* rule = nullptr;
  bool is_certain = false;  ///< If not, it depends on a word that only running the command tells.
};

/// One list of rules, which must outlive it. A pattern is parsed only when a command starts as it does.
class CommandRules {
 public:
  explicit CommandRules(const Rules& rules);

  /// For deny and ask rules, which see through a program's folder and any variables. A certain match comes first.
  CommandMatch restricting(const Command& command) const;
  /// For allow and outside rules, which hold whatever the unknown words turn out to be.
  const Rule* granting(const Command& command) const;

  /// The same two for a whole line. A restricting rule counts if it holds an operator, as `curl * | sh` does, and a
  /// granting one if it is the very line or `*`.
  const Rule* restricting_line(std::string_view line) const;
  const Rule* granting_line(std::string_view line) const;

 private:
  const CommandPattern& pattern(size_t index) const;

  const Rules& rules_;
  std::vector<std::string_view> starts_;  ///< For each rule, what the name of a matching program must start with.
  mutable std::vector<std::unique_ptr<CommandPattern>> patterns_;
};

/// What follows the last slash in the first word.
std::string_view program_name(const Command& command);

/// Whether the variables in front of `command` are all of the few that cannot change what it runs.
bool has_only_safe_variables(const Command& command);

/// An allow pattern that grants `command`, if it `has_only_safe_variables`. With `widely` it covers the subcommand.
std::string suggest_pattern(const Command& command, bool widely);
/// An allow pattern for which `granting_line(line)` holds.
std::string suggest_line_pattern(std::string_view line);

}  // namespace policyc
