// What the wrapper needs to know of Codex.
#pragma once

#include <string_view>

#include "state/session.h"

namespace policyc {

inline constexpr std::string_view kCodexName = "codex";

/// The two parameters without which Codex keeps even an approved command in its own sandbox.
inline constexpr std::string_view kCodexPromptParameters =
    R"(sandbox_permissions="require_escalated" and a justification)";

/// With the hook off, Codex's rule still allows `exec`, with any session that the model names. But Codex gives every
/// command its own session's id, and a command that changes a variable no longer matches the rule. Throws on a
/// mismatch.
void require_own_session(const Session& session, const Environment& environment);

}  // namespace policyc
