// Assigns every byte of shell text to a word, an operator, a comment or a heredoc, and writes the outline that the
// grammar parses. What does not fit makes the script opaque, and scanning goes on so that later commands are still
// found.
#pragma once

#include "hooks/shell/inquiry.h"
#include "hooks/shell/source.h"
#include "hooks/shell/syntax.h"

namespace policyc {

Script scan_script(std::string_view text, Inquiry& inquiry);

/// Scans from after the `(` of a substitution to after its `)`.
Script scan_substitution(ShellSource& source, Inquiry& inquiry);

}  // namespace policyc
