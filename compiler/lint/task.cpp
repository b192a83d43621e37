// Checks the keys of `policyc task` for what would undo the difference between its phases.
#include <algorithm>

#include "base/text.h"
#include "compiler/lint/findings.h"

namespace policyc {

void lint_task(const Settings& settings, Findings& findings) {
  for (const Rule& host : settings.task.setup_allow) {
    const auto always = std::ranges::find(settings.network.allow, host.text, &Rule::text);
    if (always == settings.network.allow.end()) continue;
    findings.add("ineffective-rule", host,
                 cat("is also in network.allow (", always->origin.str(), "), so the task's command reaches it too"));
  }
}

}  // namespace policyc
