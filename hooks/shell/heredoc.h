// Finds where a heredoc ends, and what is in it.
#pragma once

#include "hooks/shell/inquiry.h"
#include "hooks/shell/source.h"
#include "hooks/shell/syntax.h"

namespace policyc {

struct Heredoc {
  MarkedWord delimiter;
  bool strips_tabs = false;
  bool in_substitution = false;
};

/// Reads from the start of the body to the end of the delimiter's line. Substitutions are added to `found`.
MarkedWord read_heredoc(const Heredoc& heredoc, ShellSource& source, Inquiry& inquiry, std::vector<Script>& found);

}  // namespace policyc
