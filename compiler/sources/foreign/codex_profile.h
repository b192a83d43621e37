// Reads what Codex's sandbox is set to: `sandbox_mode`, or a permission profile with all that it extends.
#pragma once

#include "compiler/sources/foreign/codex_config.h"

namespace policyc {

/// Returns whether the sandbox is open to the domains that the settings allow.
bool read_codex_sandbox(Translation& out, std::span<const CodexDocument> documents);

/// A table from domains to "allow" or "deny".
void read_codex_domains(Translation& out, const Node& domains, bool network_is_open);

}  // namespace policyc
