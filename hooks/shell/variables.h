// What a script's text tells about its variables: their likely values, and where bash evaluates a value as code.
#pragma once

#include <map>
#include <span>

#include "compiler/policy/command.h"
#include "hooks/shell/inquiry.h"
#include "hooks/shell/syntax.h"

namespace policyc {

/// The last literal value that the text gave each variable. These are guesses: they add commands, and clear no doubt.
class LikelyValues {
 public:
  void assign(const MarkedWord& assignment);

  /// `words` with these values in place of `$NAME` and `${NAME}`; nothing if none applies.
  std::optional<std::vector<MarkedWord>> substitute(std::span<const MarkedWord> words, Inquiry& inquiry) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

/// Notes in `inquiry` the code that `piece` holds as data, and the special variables that it sets.
void inspect_data(const Piece& piece, Inquiry& inquiry);

/// Notes in `inquiry` whether the command is a builtin that evaluates an argument as a number or a variable's name.
void inspect_builtin(std::span<const Word> words, Inquiry& inquiry);

}  // namespace policyc
