// `diff --anywhere`: keeps the verdict from resting on the machine that gives it, whose paths a pull request can know.
#pragma once

#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/diff/diff.h"

namespace policyc {

/// Throws if `path` is reached through /proc, where links differ for each process, or if it lies in `barred_folder`.
void require_portable_route(const std::string& path, const std::string& barred_folder);

/// Compares the two in a workspace and a home folder that no rule can name, on a disk with no links.
std::vector<diff::Finding> find_widenings_elsewhere(const diff::Side& before, const diff::Side& after,
                                                    const diff::ScriptJudge& judge);

}  // namespace policyc
