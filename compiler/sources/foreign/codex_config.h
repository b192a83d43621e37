// Reads Codex's config.toml and requirements.toml.
#pragma once

#include <span>

#include "compiler/sources/foreign/translation.h"

namespace policyc {

struct CodexDocument {
  std::string file;
  Node root;
};

/// Translates the last of `documents`. The others are the files beneath it, which may define the profile that it
/// chooses. A `filesystem.read_only = false` in the result is meant to undo only what those files said.
ForeignFile read_codex_config(std::span<const CodexDocument> documents, const ForeignContext& context);

/// The member at a dotted path, or null.
const Node* find_dotted(const Node& root, std::string_view path);

}  // namespace policyc
