// Runs the linter on the editor's unsaved text, and places its findings there. No message holds text from a file
// outside the document's workspace, or from an invalid file: a stranger's `extends` can name any, and agents read
// an editor's diagnostics.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/lsp/buffer.h"
#include "compiler/lint/lint.h"

namespace policyc::lsp {

struct Diagnostic {
  Span span;
  FindingLevel level = FindingLevel::kError;
  std::string code;
  std::string message;
  std::optional<std::string> replacement;  ///< For `span`.
};

struct Diagnosis {
  std::vector<Diagnostic> diagnostics;
  std::vector<std::string> files;  ///< The real paths of those that were read.
};

/// The text of the open documents, by real path.
using UnsavedTexts = std::map<std::string, std::string_view>;

/// `unsaved` has the document too.
Diagnosis diagnose(const std::string& path, const Buffer& buffer, const UnsavedTexts& unsaved);

/// Whether the name alone shows that the file is another tool's, as it must while the content is half typed.
bool is_agent_settings_path(std::string_view path);

}  // namespace policyc::lsp
