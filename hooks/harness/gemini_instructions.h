// Gemini CLI adds to a file tool's result each GEMINI.md above the path, with all that it imports by "@path". Commands
// can write those files, or make them links, and so could have any hidden file read out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hooks/judge.h"

namespace policyc {

struct GeminiAccess {
  std::string path;  ///< Absolute.
  bool writes = false;
  std::optional<std::string> new_text;  ///< What the file will hold after a write, if that can be told.
};

/// A denial if the instruction files, which have one of `names`, lead to a hidden file. Throws if that cannot be told.
std::optional<Judgement> judge_gemini_instructions(const PolicyView& policy, const GeminiAccess& access,
                                                   const std::vector<std::string>& names);

}  // namespace policyc
