// What the subcommands that serve agents share: how a session fixes its policy.
#pragma once

#include "cli/options.h"
#include "hooks/harness/harness.h"
#include "state/session.h"

namespace policyc {

/// What to record of an agent that has just started in `folder`.
Environment session_fields(std::string_view agent, const std::string& folder);

/// The policy of a session. Nothing about the current process has a say in it.
PolicyOptions session_policy(const Session& session);

InstallContext install_context();

}  // namespace policyc
