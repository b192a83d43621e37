// Tells other tools' settings from a policy of ours by their content, and reads each format from its bytes.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/sources/foreign/codex_config.h"

namespace policyc {

enum class ForeignFormat : uint8_t { kClaudeSettings, kSandboxRuntime, kCodexConfig, kCodexRules };

/// Nothing for a policy of ours. A file with any key of ours is one, so that a slip in it is still an error.
std::optional<ForeignFormat> find_foreign_format(std::string_view bytes, const std::string& file);

/// `codex_documents` holds the Codex files that were read before this one, which joins them.
ForeignFile read_foreign_file(ForeignFormat format, std::string_view bytes, const ForeignContext& context,
                              std::vector<CodexDocument>& codex_documents);

}  // namespace policyc
