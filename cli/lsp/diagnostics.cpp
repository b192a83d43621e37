#include "cli/lsp/diagnostics.h"

#include <algorithm>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/lsp/outline.h"
#include "compiler/lint/lone_policy.h"
#include "compiler/sources/foreign/formats.h"
#include "compiler/sources/policy_file.h"

namespace policyc::lsp {
namespace {

constexpr size_t kMaxDiagnostics = 200;

class EditorView : public FileView {
 public:
  explicit EditorView(const UnsavedTexts& unsaved) : unsaved_(unsaved) {}

  Result<FileType> type_of(const std::string& path) const override {
    return unsaved_.contains(path) ? FileType::kFile : disk().type_of(path);
  }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override { return disk().list(folder); }
  Result<std::string> read_link(const std::string& path) const override { return disk().read_link(path); }
  Result<std::string> read(const std::string& path, size_t limit) const override {
    const auto text = unsaved_.find(resolve_path(disk(), path).path);
    if (text == unsaved_.end()) return disk().read(path, limit);
    if (text->second.size() > limit) return Errno{EFBIG};
    return std::string(text->second);
  }

 private:
  const UnsavedTexts& unsaved_;
};

/// The nearest git work tree below the home folder, else the project or the folder that the file is in.
std::string workspace_of(const std::string& path, const std::string& project, std::string_view home) {
  for (std::string_view folder = parent_of(path); !is_within(home, folder); folder = parent_of(folder)) {
    if (disk().type_of(join_path(folder, ".git"))) return resolve_path(disk(), folder).path;
  }
  return project.empty() ? resolve_path(disk(), parent_of(path)).path : project;
}

/// Another tool's settings that say nothing of security. The linter would take them for a policy full of slips.
bool is_unrelated_settings(const std::string& path, const std::string& text) {
  if (!is_agent_settings_path(path) || find_foreign_format(text, path)) return false;
  try {
    parse_document(text, path);
    return true;
  } catch (const DocumentError&) {
    return trim(text).empty();
  }
}

Span without_blanks(const Buffer& buffer, Span span) {
  if (span.begin == 0 && buffer.text().starts_with(kByteOrderMark)) span.begin = kByteOrderMark.size();
  span.begin = std::min(buffer.text().find_first_not_of(" \t", span.begin), span.end);
  return span;
}

Span span_of(const Finding& finding, const Buffer& buffer) {
  const Span line = without_blanks(buffer, buffer.line(std::max(finding.line, 1) - 1));
  if (finding.column == 0) return line;
  const size_t begin = buffer.offset_of(Position{finding.line, finding.column});
  const size_t end = buffer.offset_of(Position{finding.line, std::max(finding.end_column, finding.column + 1)});
  // What is missing at the end of a line has no text of its own to underline.
  return begin == end && !finding.replacement ? line : Span{begin, end};
}

Span span_of_extends(const std::string& path, const Buffer& buffer) {
  const std::string_view text = buffer.text();
  for (const Word& word : read_outline(text, path.ends_with(".json"), std::string_view::npos).words) {
    const std::string_view name = text.substr(word.content.begin, word.content.end - word.content.begin);
    if (word.role == Word::Role::kKey && word.path.empty() && name == "extends") return word.span;
  }
  return without_blanks(buffer, buffer.line(0));
}

std::string general_message(const Finding& finding) {
  const auto kind = std::ranges::find(finding_kinds(), finding.id, &FindingKind::id);
  const std::string_view summary = kind == finding_kinds().end() ? std::string_view(finding.id) : kind->summary;
  return cat(summary, " (this involves a file outside the workspace; for details, run policyc check)");
}

/// Shows every valid policy outside a folder as empty.
class ConfinedView : public EditorView {
 public:
  ConfinedView(const UnsavedTexts& unsaved, std::string folder, std::string document)
      : EditorView(unsaved), folder_(std::move(folder)), document_(std::move(document)) {}

  Result<std::string> read(const std::string& path, size_t limit) const override {
    Result<std::string> text = EditorView::read(path, limit);
    const std::string real = resolve_path(disk(), path).path;
    if (!text || !is_outside(real) || !read_policy_file(*text, real, Layer::kUser).problems.empty()) return text;
    return std::string(real.ends_with(".json") ? "{}" : "");
  }

  bool is_outside(const std::string& real) const { return real != document_ && !is_within(real, folder_); }

 private:
  std::string folder_;
  std::string document_;
};

/// A message that is the same without the outer files cannot hold their text. Any other is put in general terms.
void withhold_outer_text(std::vector<Finding>& findings, const LintReport& without_outer_files) {
  std::set<std::string_view> harmless;
  for (const Finding& finding : without_outer_files.findings) harmless.insert(finding.message);
  for (Finding& finding : findings) {
    if (harmless.contains(finding.message)) continue;
    finding.message = general_message(finding);
    finding.replacement.reset();
  }
}

}  // namespace

bool is_agent_settings_path(std::string_view path) {
  constexpr std::string_view kNames[] = {".srt-settings.json", "managed-settings.json"};
  constexpr std::string_view kEndings[] = {"/.claude/settings.json", "/.claude/settings.local.json",
                                           "/.codex/config.toml", ".rules"};
  return std::ranges::count(kNames, name_of(path)) > 0 ||
         std::ranges::any_of(kEndings, [&](std::string_view ending) { return path.ends_with(ending); });
}

Diagnosis diagnose(const std::string& path, const Buffer& buffer, const UnsavedTexts& unsaved) {
  if (is_unrelated_settings(path, buffer.text())) return {};
  const std::string real = resolve_path(disk(), path).path;
  LintOptions options{.places = {.home = find_home(), .environment = current_environment()},
                      .administrator = path == kAdministratorFile,
                      .is_shown = true};
  const std::string project = project_of_policy(disk(), path, options.places.home);
  const std::string workspace = workspace_of(path, project, options.places.home);
  options.places.workspace = project.empty() ? workspace : project;
  LintReport report = lint_file(EditorView(unsaved), path, options);

  Diagnosis diagnosis;
  for (const std::string& file : report.files) diagnosis.files.push_back(resolve_path(disk(), file).path);
  const ConfinedView confined(unsaved, workspace, real);
  if (std::ranges::any_of(diagnosis.files, [&](const std::string& file) { return confined.is_outside(file); })) {
    withhold_outer_text(report.findings, lint_file(confined, path, options));
  }

  std::set<std::string> invalid_files;
  for (Finding& finding : report.findings) {
    if (finding.file != path && finding.file != real) {
      if (finding.level == FindingLevel::kError) invalid_files.insert(finding.file);
    } else if (diagnosis.diagnostics.size() < kMaxDiagnostics) {
      diagnosis.diagnostics.push_back({span_of(finding, buffer), finding.level, std::move(finding.id),
                                       std::move(finding.message), std::move(finding.replacement)});
    }
  }
  if (invalid_files.empty()) return diagnosis;
  const Span extends = span_of_extends(path, buffer);
  for (const std::string& file : invalid_files) {
    const std::string name = confined.is_outside(file) ? "a file outside the workspace" : in_quotes(file);
    diagnosis.diagnostics.push_back(
        {extends, FindingLevel::kError, "invalid-extends",
         cat("this extends ", name, ", which is not a valid policy; open it, or run policyc check")});
  }
  return diagnosis;
}

}  // namespace policyc::lsp
