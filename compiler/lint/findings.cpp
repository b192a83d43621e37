#include "compiler/lint/findings.h"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "base/text.h"
#include "compiler/sources/source_text.h"

namespace policyc {
namespace {

bool starts_code_point(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

std::vector<std::string> lines_of_source(const FileView& files, const std::string& file) {
  const Result<std::string> bytes = files.read(resolve_path(files, file).path, kMaxDocumentBytes);
  std::vector<std::string> lines(1);
  try {
    for (const char byte : bytes ? decode_text(*bytes, file) : "") {
      if (byte == '\n') {
        lines.emplace_back();
      } else {
        lines.back() += byte;
      }
    }
  } catch (const DocumentError&) {
    return {};
  }
  return lines;
}

size_t token_length(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') {
    for (size_t i = 1; i < text.size(); ++i) {
      if (text[i] == text[0]) return i + 1;
      if (text[i] == '\\' && text[0] == '"') ++i;
    }
    return text.size();
  }
  if (text.starts_with("[[") && text.find("]]") != std::string_view::npos) return text.find("]]") + 2;
  const auto is_bare = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c >= 0x80; };
  return std::max<size_t>(1, std::ranges::find_if_not(text, is_bare) - text.begin());
}

/// The name that an "unknown key" message suggests, if it belongs in the same table.
std::string suggested_name(std::string_view message) {
  constexpr std::string_view kStart = "unknown key \"";
  constexpr std::string_view kMiddle = "\"; did you mean \"";
  const size_t middle = message.rfind(kMiddle);
  if (middle == std::string_view::npos || !message.ends_with("\"?")) return {};
  const std::string_view typed = message.substr(kStart.size(), middle - kStart.size());
  std::string_view meant = message.substr(middle + kMiddle.size());
  meant.remove_suffix(2);
  const size_t name = meant.rfind('.') + 1;
  return typed.substr(0, typed.rfind('.') + 1) == meant.substr(0, name) ? std::string(meant.substr(name)) : "";
}

/// The `extends` entry of a file that leads to `preset`, perhaps through other presets.
const Entry* entry_choosing(const std::vector<Entry>& entries, const std::string& preset) {
  const auto found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return entry.key->name == "extends" && entry.rule.text == preset; });
  if (found == entries.end()) return nullptr;
  const std::string& file = found->rule.origin.file;
  return file.starts_with(kPresetPrefix) ? entry_choosing(entries, file) : &*found;
}

std::string rule_in_brief(const Rule& rule) {
  constexpr size_t kLongest = 120;
  if (rule.key.empty()) return cat("the protection of ", printable(rule.text));
  return cat(rule.key, ' ', in_quotes(rule.text.substr(0, kLongest)), rule.text.size() > kLongest ? "..." : "");
}

}  // namespace

std::string_view Findings::token_at(const std::string& file, Position position) {
  if (position.line < 1 || position.column < 1 || !file.starts_with('/')) return {};
  auto known = lines_.find(file);
  if (known == lines_.end()) known = lines_.emplace(file, lines_of_source(files_, file)).first;
  if (static_cast<size_t>(position.line) > known->second.size()) return {};
  const std::string_view line = known->second[position.line - 1];
  int column = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if (starts_code_point(line[at]) && ++column == position.column)
      return line.substr(at, token_length(line.substr(at)));
  }
  return {};
}

Finding* Findings::place(std::string_view id, const std::string& file, Position position, std::string message) {
  const FindingLevel level = std::ranges::find(finding_kinds(), id, &FindingKind::id)->level;
  if (findings_.size() >= kMaxFindings && level != FindingLevel::kError) {
    if (!cut_at_) cut_at_ = file;
    return nullptr;
  }
  const auto width = static_cast<int>(std::ranges::count_if(token_at(file, position), starts_code_point));
  findings_.push_back(
      {std::string(id), level, file, position.line, position.column, position.column + width, std::move(message)});
  return &findings_.back();
}

void Findings::add(std::string_view id, const Rule& rule, std::string_view message) {
  const Origin& origin = rule.origin;
  if (origin.layer == Layer::kDefaults || cut_at_) return;
  if (origin.file.starts_with(kPresetPrefix)) {
    // A preset cannot be edited, so only its cost is told, once, where it is chosen.
    const Entry* chosen = id == "leaky-host" ? entry_choosing(entries_, origin.file) : nullptr;
    if (chosen == nullptr || !said_.insert(origin.file).second) return;
    place("leaky-preset", chosen->rule.origin.file, {chosen->rule.origin.line, chosen->column},
          cat(origin.file, ": ", rule_in_brief(rule), ' ', message));
    return;
  }
  if (!said_.insert(cat(id, origin.str(), rule.key, rule.text)).second) return;
  const auto written = std::ranges::find_if(entries_, [&](const Entry& entry) {
    const Rule& other = entry.rule;
    return other.origin.line == origin.line && other.text == rule.text && other.key == rule.key &&
           other.origin.file == origin.file;
  });
  place(id, origin.file, {origin.line, written == entries_.end() ? 0 : written->column},
        cat(rule_in_brief(rule), ' ', message));
}

void Findings::add_shadowed(const Rule& rule, const Rule& restriction) {
  const auto rank = [&](const Origin& origin) {
    const auto first =
        std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.rule.origin.file == origin.file; });
    return std::pair(origin.layer, first - entries_.begin());
  };
  const Origin& origin = restriction.origin;
  const bool is_fixed = restriction.key.empty() || origin.layer == Layer::kAdministrator;
  if (!is_fixed && rank(origin) > rank(rule.origin)) return;
  const std::string where =
      origin.file == rule.origin.file && origin.line > 0 ? cat("line ", origin.line) : origin.str();
  add("shadowed-rule", rule,
      cat("never applies, because ", rule_in_brief(restriction), " (", where, ") wins; remove it",
          is_fixed || origin.layer == Layer::kDefaults ? "" : ", or narrow the other rule"));
}

void Findings::add(const Problem& problem) {
  const bool is_key = problem.message.starts_with("unknown key \"");
  Finding* finding = place(is_key ? "unknown-key" : "invalid-policy", problem.file, problem.position, problem.message);
  finding->excerpt = problem.excerpt;
  const std::string name = is_key ? suggested_name(problem.message) : "";
  const std::string_view token = token_at(problem.file, problem.position);
  if (name.empty() || token.empty()) return;
  finding->replacement = token[0] == '"' || token[0] == '\'' ? cat(token[0], name, token[0]) : name;
}

void Findings::add(const Unenforced& setting) {
  place("unenforced-setting", setting.origin.file, {setting.origin.line, 0},
        cat(setting.key, " is not enforced, or only in part: ", setting.reason));
}

void Findings::add_duplicates() {
  std::map<std::string, const Entry*> seen;
  for (const Entry& entry : entries_) {
    const Origin& origin = entry.rule.origin;
    if (cut_at_) return;
    if (entry.key->type == ValueType::kStringTable) continue;
    const auto [known, is_new] = seen.try_emplace(cat(origin.file, '\0', entry.rule.str()), &entry);
    const Position first{known->second->rule.origin.line, known->second->column};
    const Position again{origin.line, entry.column};
    if (is_new || (first.line == again.line && first.column == again.column)) continue;
    // Two settings of another tool can mean one thing to policyc and two things there.
    const auto spelling = [&](Position at) {
      const std::string_view token = token_at(origin.file, at);
      return token.size() > 2 ? token.substr(1, token.size() - 2) : token;
    };
    if (spelling(first) != spelling(again)) continue;
    place("duplicate-rule", origin.file, again,
          cat(rule_in_brief(entry.rule), " is already on line ", first.line, "; remove one of them"));
  }
}

std::vector<Finding> Findings::finish() {
  std::ranges::stable_sort(findings_, {}, [](const Finding& at) { return std::tie(at.file, at.line, at.column); });
  if (cut_at_) {
    findings_.push_back({"too-many-findings", FindingLevel::kWarning, *cut_at_, 0, 0, 0,
                         cat("only the first ", kMaxFindings, " findings are listed; settle them, and check again")});
  }
  return std::move(findings_);
}

}  // namespace policyc
