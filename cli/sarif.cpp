#include "cli/sarif.h"

#include <algorithm>
#include <cctype>

#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

std::string sarif_uri_path(std::string_view path) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string uri;
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = std::isalnum(byte) != 0 || std::string_view("/-._~").find(letter) != std::string_view::npos;
    uri += is_plain ? cat(letter) : cat('%', kDigits[byte >> 4], kDigits[byte & 15]);
  }
  return uri;
}

std::string sarif_artifact(const std::string& file, const std::string& root) {
  const std::string path = clean_path(file);
  if (path == root || !is_within(path, root)) return cat(R"({"uri": "file://)", sarif_uri_path(path), "\"}");
  return cat(R"({"uri": ")", sarif_uri_path(relative_to(path, root)), R"(", "uriBaseId": "%SRCROOT%"})");
}

/// Code scanning needs a line even for a whole file.
std::string sarif_region(const Finding& finding) {
  std::string region = cat(R"({"startLine": )", std::max(finding.line, 1));
  if (finding.column > 0) region += cat(R"(, "startColumn": )", finding.column);
  if (finding.end_column > finding.column) region += cat(R"(, "endColumn": )", finding.end_column);
  return region + '}';
}

std::string sarif_text(std::string_view text) { return cat(R"({"text": )", in_quotes(text), '}'); }

std::string sarif_rule(const FindingKind& kind) {
  return cat(R"({"id": )", in_quotes(kind.id), R"(, "shortDescription": )", sarif_text(kind.summary),
             R"(, "fullDescription": )", sarif_text(cat(kind.summary, ". ", kind.advice)), R"(, "help": )",
             sarif_text(kind.advice), R"(, "defaultConfiguration": {"level": )", in_quotes(to_string(kind.level)),
             "}}");
}

std::string sarif_result(const Finding& finding, const std::string& root) {
  const auto kinds = finding_kinds();
  const std::string artifact = cat(R"("artifactLocation": )", sarif_artifact(finding.file, root));
  std::string result =
      cat(R"({"ruleId": )", in_quotes(finding.id), R"(, "ruleIndex": )",
          std::ranges::find(kinds, finding.id, &FindingKind::id) - kinds.begin(), R"(, "level": )",
          in_quotes(to_string(finding.level)), R"(, "message": )", sarif_text(finding.message),
          R"(, "locations": [{"physicalLocation": {)", artifact, R"(, "region": )", sarif_region(finding), "}}]");
  if (finding.replacement) {
    result += cat(R"(, "fixes": [{"artifactChanges": [{)", artifact, R"(, "replacements": [{"deletedRegion": )",
                  sarif_region(finding), R"(, "insertedContent": )", sarif_text(*finding.replacement), "}]}]}]");
  }
  return result + '}';
}

}  // namespace

std::string findings_as_sarif(const std::vector<Finding>& findings, const std::string& root) {
  std::vector<std::string> rules;
  std::ranges::transform(finding_kinds(), std::back_inserter(rules), sarif_rule);
  std::vector<std::string> results;
  std::ranges::transform(findings, std::back_inserter(results),
                         [&](const Finding& finding) { return sarif_result(finding, root); });
  return cat(R"({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [{)",
             R"("tool": {"driver": {"name": "policyc", "version": ")", POLICYC_VERSION, R"(", "rules": [)", '\n',
             join(rules, ",\n"), "\n]}},\n", R"("originalUriBaseIds": {"%SRCROOT%": {"uri": "file://)",
             sarif_uri_path(root), root == "/" ? "" : "/", R"("}}, "columnKind": "unicodeCodePoints", "results": [)",
             '\n', join(results, ",\n"), "\n]}]}\n");
}

}  // namespace policyc
