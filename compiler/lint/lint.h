// Finds what is wrong or unwise in a policy, ours or another tool's: for `policyc check` and the language server alike.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_view.h"
#include "compiler/policy/places.h"
#include "compiler/sources/policy_chain.h"

namespace policyc {

enum class FindingLevel : uint8_t { kError, kWarning, kNote };

/// "error", "warning" or "note", as in SARIF.
std::string_view to_string(FindingLevel level);

struct FindingKind {
  std::string_view id;  ///< Stable, such as "shadowed-rule".
  FindingLevel level;
  std::string_view summary;
  std::string_view advice;
};

std::span<const FindingKind> finding_kinds();

struct Finding {
  std::string id;  ///< That of a `FindingKind`.
  FindingLevel level = FindingLevel::kError;
  std::string file;     ///< Absolute. It may be a file that the linted one extends.
  int line = 0;         ///< From 1; 0 for the file as a whole.
  int column = 0;       ///< From 1, in code points; 0 when there is none.
  int end_column = 0;   ///< Just past the key or value, on the same line; 0 when there is no column.
  std::string message;  ///< What is wrong and what to do. One line, safe to print.
  std::string excerpt;  ///< The line, safe to print; may be empty.
  /// A quick fix: the text to put in place of the columns from `column` up to `end_column`.
  std::optional<std::string> replacement;
};

struct LintOptions {
  /// `workspace` anchors relative paths, and `environment` gives PATH. Only those and `home` need be set.
  Places places;
  bool administrator = false;  ///< The file is the administrator's, or a draft of it.
  bool is_shown = false;       ///< The reader has its text already, so it may be quoted wherever a link to it leads.
};

struct LintReport {
  std::vector<std::string> files;  ///< All that were read.
  std::vector<Finding> findings;   ///< By file and line. With any error, there are only errors.
  std::vector<Unenforced> unenforced;
};

/// Judges the file at the absolute `path` and all that it extends, on top of the built-in defaults. Everything is read
/// through `files`, so an editor can lay an unsaved buffer over the disk. A bad file gives findings, not an exception.
LintReport lint_file(const FileView& files, const std::string& path, const LintOptions& options);

}  // namespace policyc
