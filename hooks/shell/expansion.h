// The expansions that need nothing but the text: braces, and telling what else a word is waiting for.
#pragma once

#include "compiler/policy/command.h"
#include "hooks/shell/inquiry.h"
#include "hooks/shell/syntax.h"

namespace policyc {

/// With no brace expansion.
Word to_word(const MarkedWord& marked);

/// Adds the words that `marked` becomes after brace expansion. If they are too many, adds one unknown word.
void expand_word(const MarkedWord& marked, Inquiry& inquiry, std::vector<Word>& words);

/// Where the value starts in `NAME=value`, `NAME+=value` or `NAME[i]=value`; 0 if `word` is no assignment.
size_t assignment_value_start(const MarkedWord& word);

/// Whether `word` spells a substitution, or the start of one, that is not run where it stands.
bool holds_quoted_code(const MarkedWord& word);

}  // namespace policyc
