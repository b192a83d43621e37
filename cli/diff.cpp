#include "cli/diff.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "cli/diff_anywhere.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "compiler/diff/diff.h"
#include "compiler/lint/lone_policy.h"
#include "compiler/sources/foreign/formats.h"
#include "compiler/sources/source_text.h"
#include "hooks/judge.h"

namespace policyc {
namespace {

/// The disk, with other bytes in one file.
class StandInFile final : public FileView {
 public:
  StandInFile(const std::string& path, std::string bytes)
      : path_(resolve_path(disk(), path).path), bytes_(std::move(bytes)) {}

  Result<FileType> type_of(const std::string& path) const override { return disk().type_of(path); }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override { return disk().list(folder); }
  Result<std::string> read_link(const std::string& path) const override { return disk().read_link(path); }
  Result<std::string> read(const std::string& path, size_t limit) const override {
    return path == path_ ? Result<std::string>(bytes_) : disk().read(path, limit);
  }

 private:
  std::string path_;
  std::string bytes_;
};

std::optional<ForeignFormat> foreign_format_of(const std::string& path) {
  const Result<std::string> bytes = disk().read(path, kMaxDocumentBytes);
  return bytes ? find_foreign_format(*bytes, path) : std::nullopt;
}

/// Another tool's paths can start at its file's folder. So if `twin` has the same format, `path` is read in its place.
diff::Side read_diff_side(const std::string& path, const std::string& twin, const Places& places,
                          const DiffOptions& asked) {
  const Result<std::string> bytes = disk().read(path, kMaxDocumentBytes);
  if (resolve_path(disk(), path).path == "/dev/null" || (bytes && trim(*bytes).empty())) return {{}, places, disk()};
  ChainOptions options{asked.administrator ? Layer::kAdministrator : Layer::kCommandLine, places.home,
                       lies_beside(disk(), path)};
  if (!asked.administrator) options.foreign_places = &places;
  PolicyChain chain = read_policy_chain(disk(), path, options);
  require_valid({.problems = chain.problems});
  if (asked.anywhere) {
    const bool is_apart = path != twin && !is_within(resolve_path(disk(), parent_of(path)).path, places.workspace);
    for (const std::string& file : chain.files) require_portable_route(file, is_apart ? places.workspace : "");
  }
  if (!chain.unenforced.empty()) {
    tell(cat("settings that policyc does not enforce are not compared; see policyc check ",
             printable(shell_word(path))));
  }
  if (const auto format = foreign_format_of(path); format && path != twin && format == foreign_format_of(twin)) {
    options.may_quote = nullptr;  // The bytes are those that have just been read.
    chain = read_policy_chain(StandInFile(twin, *bytes), twin, options);
    require_valid({.problems = chain.problems});
    for (Entry& entry : chain.entries) entry.rule.origin.file = path;
  }
  return {std::move(chain.entries), places, disk()};
}

diff::ScriptAnswer judge_for_diff(const Policy& policy, const Settings& settings, const std::string& script) {
  const auto files = [&]() -> const FilePolicy& { return policy.files; };
  const Judgement judgement = judge_script({policy.places, settings, files, files}, script, policy.places.workspace);
  return {judgement.verdict, judgement.runs_outside};
}

struct DiffReport {
  std::vector<diff::Finding> wider;
  std::vector<diff::Finding> undecided;
  std::vector<diff::Finding> tighter;
};

std::string finding_as_text(std::string_view label, const diff::Finding& finding, bool with_rules) {
  std::string text = cat(label, ": ", finding.is_decided ? finding.kind + ' ' : "", printable(finding.example),
                         finding.condition.empty() ? "" : cat(" (", finding.condition, ')'), '\n');
  for (const auto& [side, verdict] : {std::pair("old", &finding.before), {"new", &finding.after}}) {
    if (!with_rules || verdict->rule.empty()) continue;
    text += cat("  ", side, ": ",
                finding.is_decided ? cat(to_string(verdict->decision), ", ", verdict->rule, " (", verdict->source, ')')
                                   : verdict->source,
                '\n');
  }
  return text;
}

std::string diff_as_text(const DiffReport& report) {
  constexpr size_t kTighterShown = 10;
  std::string text;
  for (const diff::Finding& finding : report.wider)
    text += finding_as_text(coloured(Colour::kRed, "wider"), finding, true);
  for (const diff::Finding& finding : report.undecided)
    text += finding_as_text(coloured(Colour::kYellow, "undecided"), finding, true);
  for (size_t i = 0; i < std::min(report.tighter.size(), kTighterShown); ++i) {
    text += finding_as_text(coloured(Colour::kGreen, "tighter"), report.tighter[i], false);
  }
  if (report.tighter.size() > kTighterShown) text += cat("tighter: ", report.tighter.size() - kTighterShown, " more\n");
  if (report.wider.empty() && report.undecided.empty()) return text + "The new policy is no wider.\n";
  return cat(text, "The new policy ", report.wider.empty() ? "counts as" : "is", " wider: ", report.wider.size(),
             " shown, ", report.undecided.size(), " undecided.\n");
}

std::string findings_as_json(const std::vector<diff::Finding>& findings) {
  std::vector<std::string> objects;
  for (const diff::Finding& finding : findings) {
    std::string object = cat(R"({"kind": )", in_quotes(finding.kind),
                             finding.is_decided ? R"(, "example": )" : R"(, "subject": )", in_quotes(finding.example));
    if (!finding.condition.empty()) {
      object += cat(finding.is_decided ? R"(, "condition": )" : R"(, "reason": )", in_quotes(finding.condition));
    }
    for (const auto& [side, verdict] : {std::pair("old", &finding.before), {"new", &finding.after}}) {
      if (verdict->rule.empty()) continue;
      object += cat(", \"", side, "\": {",
                    finding.is_decided ? cat(R"("decision": )", in_quotes(to_string(verdict->decision)), ", ") : "",
                    R"("rule": )", in_quotes(verdict->rule), R"(, "source": )", in_quotes(verdict->source), '}');
    }
    objects.push_back(object + '}');
  }
  return cat('[', join(objects, ", "), ']');
}

std::string diff_as_json(const DiffReport& report) {
  const char* verdict = !report.wider.empty() ? "wider" : !report.undecided.empty() ? "undecided" : "no wider";
  return cat(R"({"version": 1, "verdict": ")", verdict, R"(", "wider": )", findings_as_json(report.wider),
             R"(, "undecided": )", findings_as_json(report.undecided), R"(, "tighter": )",
             findings_as_json(report.tighter), "}\n");
}

}  // namespace

int diff_command(const DiffOptions& options) {
  const Places places = find_places(options.workspace);
  const std::string new_path = absolute_path(options.new_file);
  const diff::Side new_side = read_diff_side(new_path, new_path, places, options);
  const diff::Side old_side = read_diff_side(absolute_path(options.old_file), new_path, places, options);

  DiffReport report;
  std::vector<diff::Finding> widenings = diff::find_widenings(old_side, new_side, disk(), judge_for_diff);
  if (widenings.empty() && options.anywhere) widenings = find_widenings_elsewhere(old_side, new_side, judge_for_diff);
  for (diff::Finding& finding : widenings) {
    (finding.is_decided ? report.wider : report.undecided).push_back(std::move(finding));
  }
  for (diff::Finding& finding : diff::find_widenings(new_side, old_side, disk(), judge_for_diff)) {
    std::swap(finding.before, finding.after);
    if (finding.is_decided) report.tighter.push_back(std::move(finding));
  }
  print(options.json ? diff_as_json(report) : diff_as_text(report));
  return report.wider.empty() && report.undecided.empty() ? 0 : 1;
}

}  // namespace policyc
