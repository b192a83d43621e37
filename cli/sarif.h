// The linter's findings as a SARIF 2.1.0 log, in the form that GitHub's code scanning takes.
#pragma once

#include <string>
#include <vector>

#include "compiler/lint/lint.h"

namespace policyc {

/// Files beneath `root`, the top of the repository, get relative URIs.
std::string findings_as_sarif(const std::vector<Finding>& findings, const std::string& root);

}  // namespace policyc
