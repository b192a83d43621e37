#include "hooks/harness/codex_wrapper.h"

#include "base/error.h"
#include "base/text.h"

namespace policyc {

void require_own_session(const Session& session, const Environment& environment) {
  bool under_codex = session.field("agent") == kCodexName;
  for (const std::string_view name : {"CODEX_SESSION_ID", "CODEX_THREAD_ID"}) {
    const std::string own_id = variable(environment, name);
    if (own_id.empty()) continue;
    if (Session::id_for(kCodexName, own_id, session.field("folder")) == session.id()) return;
    under_codex = true;
  }
  if (under_codex) {
    throw Error(cat("the session ", session.id(),
                    " is not the one in CODEX_SESSION_ID, so nothing was run; see policyc doctor"));
  }
}

}  // namespace policyc
