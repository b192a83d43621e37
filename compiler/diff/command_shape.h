// A command rule in a form that can be compared with another. Each test is a proof: false only means "not shown".
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/diff/comparison.h"
#include "compiler/policy/command_pattern.h"

namespace policyc::diff {

/// Stands for a wildcard in `CommandShape::subject`.
inline constexpr char kAnyText = '\x02';

struct CommandShape {
  const Rule* rule;
  std::optional<CommandPattern> pattern;  ///< Nothing for a Codex prefix.
  std::vector<std::string> words;         ///< The whole words that a match starts with.
  std::string subject;                    ///< As for `CommandPattern::matches`. Empty if it cannot be told.
  bool is_prefix = false;                 ///< Its only wildcard is at the end.
  bool has_operator = false;              ///< It is also matched against whole lines.
  std::string identity;
};

/// One for each pattern, and one for each choice among a Codex prefix's alternatives.
std::vector<CommandShape> shapes_of(const Rules& rules, Work& work);

/// As deny or ask rules: `wide` stops all that `narrow` does, and asks wherever an unknown word makes `narrow` ask.
bool restricts_all_of(const CommandShape& wide, const CommandShape& narrow);
/// As allow or outside rules, leaving aside the one line that is `narrow`'s very text.
bool grants_all_of(const CommandShape& wide, const CommandShape& narrow);
/// Whether the deny or ask rule `wide` stops every command that `narrow` grants, with the same line aside.
bool overrides_all_of(const CommandShape& wide, const CommandShape& narrow);

/// The line that a granting rule takes as a whole.
std::string whole_line_of(const CommandShape& shape);
/// Scripts that the rule is likely to bear on, the plainest first.
std::vector<std::string> sample_scripts(const CommandShape& shape);

}  // namespace policyc::diff
