// `policyc check`: lints policy files, for people and for CI.
#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "cli/sarif.h"
#include "compiler/lint/lint_layers.h"
#include "compiler/lint/lone_policy.h"

namespace policyc {
namespace {

LintReport check_layers(const CheckOptions& options) {
  const Places places = find_places(options.policy.workspace);
  const MergedLayers layers = load_layers(options.policy, places);
  if (layers.problems.empty()) tell_ignored_grants(layers, places);
  return lint_layers(disk(), places, layers);
}

Places places_for_check(const CheckOptions& options, const std::string& path) {
  if (!options.policy.workspace.empty()) return find_places(options.policy.workspace);
  // The file need not belong to a workspace, and the current folder need not be fit to be one.
  Places places{.home = find_home(), .environment = current_environment()};
  places.workspace = project_of_policy(disk(), path, places.home);
  if (places.workspace.empty()) places.workspace = current_folder();
  return places;
}

LintReport check_files(const CheckOptions& options) {
  LintReport all;
  for (const std::string& file : options.files) {
    const std::string path = absolute_path(file);
    const LintReport report = lint_file(disk(), path, {places_for_check(options, path), options.administrator});
    // Several of the files may extend the same one.
    const std::vector<Finding> earlier = all.findings;
    std::ranges::copy_if(report.findings, std::back_inserter(all.findings), [&](const Finding& finding) {
      return std::ranges::none_of(earlier, [&](const Finding& other) {
        return other.line == finding.line && other.file == finding.file && other.message == finding.message;
      });
    });
    std::ranges::copy(report.files, std::back_inserter(all.files));
    std::ranges::copy(report.unenforced, std::back_inserter(all.unenforced));
  }
  return all;
}

std::string repository_root(const CheckOptions& options) {
  const std::string& chosen = options.policy.workspace;
  std::string start = chosen.empty() ? current_folder() : resolve_path(disk(), absolute_path(chosen)).path;
  for (std::string folder = start; folder != "/"; folder.resize(parent_of(folder).size())) {
    if (disk().type_of(join_path(folder, ".git"))) return folder;
  }
  return start;
}

bool has_finding_at(const LintReport& report, FindingLevel level) {
  return std::ranges::count(report.findings, level, &Finding::level) > 0;
}

std::string lint_finding_as_text(const Finding& finding) {
  std::string text = printable(finding.file);
  if (finding.line > 0) text += cat(':', finding.line);
  if (finding.column > 0) text += cat(':', finding.column);
  constexpr Colour kLevelColours[] = {Colour::kRed, Colour::kYellow, Colour::kBold};
  const std::string level = coloured(kLevelColours[static_cast<size_t>(finding.level)], to_string(finding.level));
  text += cat(": ", level, ": ", finding.message, " [", finding.id, "]\n");
  return finding.excerpt.empty() ? text : cat(text, "  ", finding.line, " | ", finding.excerpt, '\n');
}

std::string findings_as_text(const LintReport& report) {
  if (report.files.empty() && report.findings.empty()) return "no policy files; the built-in defaults apply\n";
  std::string text;
  for (const Finding& finding : report.findings) {
    if (finding.id != "unenforced-setting") text += lint_finding_as_text(finding);
  }
  if (has_finding_at(report, FindingLevel::kError)) return text;
  for (const std::string& file : report.files) {
    const auto warnings = std::ranges::count_if(report.findings, [&](const Finding& finding) {
      return finding.level == FindingLevel::kWarning && finding.file == file;
    });
    text += cat(printable(file), ": ",
                warnings == 0 ? coloured(Colour::kGreen, "ok") : cat("valid, with ", warnings, " warning"),
                warnings > 1 ? "s\n" : "\n");
  }
  if (!report.unenforced.empty()) text += "Not enforced, or only in part:\n";
  for (const Unenforced& setting : report.unenforced) {
    text += cat("  ", setting.origin.str(), ": ", setting.key, ": ", setting.reason, '\n');
  }
  return text;
}

std::string findings_as_json(const LintReport& report) {
  std::vector<std::string> files;
  std::ranges::transform(report.files, std::back_inserter(files), in_quotes);
  std::vector<std::string> errors;
  std::vector<std::string> findings;
  for (const Finding& finding : report.findings) {
    const std::string common = cat(R"("file": )", in_quotes(finding.file), R"(, "line": )", finding.line,
                                   R"(, "column": )", finding.column, R"(, "message": )", in_quotes(finding.message));
    if (finding.level == FindingLevel::kError) {
      errors.push_back(cat('{', common, R"(, "text": )", in_quotes(finding.excerpt), '}'));
    }
    findings.push_back(cat(R"({"id": )", in_quotes(finding.id), R"(, "level": )", in_quotes(to_string(finding.level)),
                           ", ", common, R"(, "end_column": )", finding.end_column,
                           finding.replacement ? cat(R"(, "replacement": )", in_quotes(*finding.replacement)) : "",
                           '}'));
  }
  std::vector<std::string> unenforced;
  std::ranges::transform(report.unenforced, std::back_inserter(unenforced), [](const Unenforced& setting) {
    return cat(R"({"file": )", in_quotes(setting.origin.file), R"(, "line": )", setting.origin.line, R"(, "key": )",
               in_quotes(setting.key), R"(, "reason": )", in_quotes(setting.reason), '}');
  });
  return cat(R"({"version": 1, "valid": )", errors.empty() ? "true" : "false", R"(, "files": [)", join(files, ", "),
             R"(], "errors": [)", join(errors, ", "), R"(], "unenforced": [)", join(unenforced, ", "),
             R"(], "findings": [)", join(findings, ", "), "]}\n");
}

}  // namespace

int check_command(const CheckOptions& options) {
  const LintReport report = options.files.empty() ? check_layers(options) : check_files(options);
  if (options.format == "sarif") {
    print(findings_as_sarif(report.findings, repository_root(options)));
  } else {
    print(options.format == "json" ? findings_as_json(report) : findings_as_text(report));
  }
  const bool fails_strictly = options.strict && has_finding_at(report, FindingLevel::kWarning);
  return has_finding_at(report, FindingLevel::kError) || fails_strictly ? 1 : 0;
}

}  // namespace policyc
