// Puts one question to a policy, for `explain` and `test` alike.
#pragma once

#include <string>
#include <string_view>

#include "hooks/judge.h"

namespace policyc {

struct Explanation {
  std::string target;  ///< What was judged: a path has had its symlinks followed.
  Judgement judgement;
};

/// `question` is "read", "write", "host", "request" or "command". Relative paths start at `folder`.
Explanation explain_question(const Policy& policy, std::string_view question, const std::string& target,
                             const std::string& folder);

}  // namespace policyc
