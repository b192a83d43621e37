// Compares two policies by meaning. No finding means that the second is proved to allow nothing more than the first.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/policy.h"
#include "compiler/sources/keys.h"

namespace policyc::diff {

/// One of the two policies: a file's entries over the built-in defaults, and no other layer.
struct Side {
  Side(std::vector<Entry> written, const Places& places, const FileView& files);

  std::vector<Entry> entries;
  Policy policy;
};

/// Something that `after` allows and `before` does not, or a change for which that could not be ruled out.
struct Finding {
  std::string kind;       ///< Such as "write" or "host".
  std::string example;    ///< Not escaped. If undecided, the rule or the keys in question.
  std::string condition;  ///< What else the example needs, or why it is undecided. Safe to print.
  Verdict before;
  Verdict after;
  bool is_decided = true;
};

struct ScriptAnswer {
  Verdict verdict;
  bool runs_outside = false;
};

/// Judges shell text as the hook does, with `settings` in place of the policy's own.
using ScriptJudge =
    std::function<ScriptAnswer(const Policy& policy, const Settings& settings, const std::string& script)>;

std::vector<Finding> find_widenings(const Side& before, const Side& after, const FileView& files,
                                    const ScriptJudge& judge);

}  // namespace policyc::diff
