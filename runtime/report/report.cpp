#include "runtime/report/report.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {

std::string describe(const Denial& denial) {
  constexpr std::array<std::string_view, 5> kActions = {"write to", "read of", "connection to",
                                                        "connection to the socket", "system call"};
  std::string text =
      cat("denied ", kActions.at(static_cast<size_t>(denial.kind)), ' ', printable(denial.target), ": ", denial.rule);
  if (!denial.source.empty() && !denial.source.starts_with("built-in")) text += cat(" (", denial.source, ')');
  if (!denial.remedy.empty()) text += cat("\n  to allow it: ", denial.remedy);
  return text;
}

std::string as_json_lines(const std::vector<CountedDenial>& denials) {
  std::string lines;
  for (const auto& [denial, count] : denials) {
    lines += cat(R"({"version":1,"kind":")", to_string(denial.kind), R"(","target":)", in_quotes(denial.target),
                 R"(,"rule":)", in_quotes(denial.rule), R"(,"source":)", in_quotes(denial.source), R"(,"remedy":)",
                 in_quotes(denial.remedy), R"(,"count":)", count, "}\n");
  }
  return lines;
}

void Report::add(const Denial& denial) {
  const std::lock_guard lock(lock_);
  std::pair key(denial.kind, denial.target);
  if (const auto known = index_.find(key); known != index_.end()) {
    ++denials_[known->second].count;
  } else if (denials_.size() < kMaxKept) {
    index_.emplace(std::move(key), denials_.size());
    denials_.push_back({denial, 1});
  } else {
    ++dropped_;
  }
}

int Report::show_if_due() {
  using std::chrono::milliseconds;
  constexpr milliseconds kLongRun(3000);
  constexpr milliseconds kInterval(500);
  const auto elapsed = std::chrono::duration_cast<milliseconds>(Clock::now() - started_);
  if (elapsed < kLongRun) return static_cast<int>((kLongRun - elapsed).count());
  show_new();
  return kInterval.count();
}

void Report::show_new() {
  std::vector<std::string> lines;
  {
    const std::lock_guard lock(lock_);
    for (; shown_ < std::min(denials_.size(), kMaxShown); ++shown_) lines.push_back(describe(denials_[shown_].denial));
  }
  for (const std::string& line : lines) tell(line);
}

void Report::finish() {
  show_new();
  const std::lock_guard lock(lock_);
  const size_t rest = denials_.size() - shown_ + dropped_;
  if (rest > 0) tell(cat("and ", rest, " more denials; --report FILE lists up to ", kMaxKept));
}

std::vector<CountedDenial> Report::denials() const {
  const std::lock_guard lock(lock_);
  return denials_;
}

std::vector<Denial> hidden_paths_named_in(std::string_view text, const Places& places, const FilePolicy& files,
                                          const std::string& working_folder) {
  constexpr size_t kMaxWords = 2000;
  constexpr std::string_view kBreaks = "\t\r\n\"'`=:,;|&<>()";
  std::set<std::string_view> words;
  for (std::string_view rest = text; !rest.empty() && words.size() < kMaxWords;) {
    // A piece may be one path with spaces in it, or several words.
    const std::string_view piece = rest.substr(0, rest.find_first_of(kBreaks));
    rest.remove_prefix(std::min(piece.size() + 1, rest.size()));
    words.insert(trim(piece));
    for (const std::string_view word : split(piece, ' ')) {
      if (words.size() < kMaxWords) words.insert(word);
    }
  }

  std::vector<Denial> denials;
  std::set<std::string> seen;
  for (const std::string_view word : words) {
    if (word.empty()) continue;
    std::string path = join_path(working_folder, word);
    for (const std::string_view home : {"~/", "$HOME/", "${HOME}/"}) {
      if (word.starts_with(home)) path = join_path(places.home, word.substr(home.size()));
    }
    path = resolve_path(disk(), path).path;
    if (path.find_first_of("*?") != std::string::npos) path.resize(parent_of(path).size());
    const Verdict verdict = files.read(path);
    if (verdict.allowed() || !disk().type_of(path) || !seen.insert(path).second) continue;
    denials.push_back({DenialKind::kRead, path, verdict.rule, verdict.source, verdict.remedy});
  }
  return denials;
}

}  // namespace policyc
