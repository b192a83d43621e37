#include "runtime/report/report.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace policyc {

std::string as_json_lines(const std::vector<CountedDenial>& denials) {
  std::string lines;
  for (const auto& [denial, count] : denials) {
    lines += cat(R"({"version":1,"kind":")", to_string(denial.kind), R"(","target":)", in_quotes(denial.target),
                 R"(,"rule":)", in_quotes(denial.rule), R"(,"source":)", in_quotes(denial.source), R"(,"remedy":)",
                 in_quotes(denial.remedy), R"(,"count":)", count, "}\n");
  }
  return lines;
}

std::string approval_command(const Denial& denial) {
  constexpr std::string_view kStart = R"(network.allow = [")";
  if (denial.kind != DenialKind::kNetwork || !denial.remedy.starts_with(kStart)) return {};
  const std::string_view rest = std::string_view(denial.remedy).substr(kStart.size());
  const std::string_view host = rest.substr(0, rest.find('"'));
  return host.starts_with('-') ? "" : cat("policyc allow ", shell_word(host));
}

void Report::add(const Denial& denial) {
  const std::lock_guard lock(lock_);
  std::pair key(denial.kind, denial.target);
  if (const auto known = index_.find(key); known != index_.end()) {
    ++denials_[known->second].count;
  } else if ((denials_.size() < kMaxKept && kept_bytes_ < kMaxKeptBytes) || denial.kind == DenialKind::kLimit) {
    kept_bytes_ += denial.target.size() + denial.rule.size() + denial.source.size() + denial.remedy.size();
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
    for (; shown_ < std::min(denials_.size(), kMaxShown); ++shown_) {
      const Denial& denial = denials_[shown_].denial;
      const std::string command = offers_approval_ ? approval_command(denial) : "";
      lines.push_back(cat(describe(denial), command.empty() ? "" : "\n  or, for this workspace: ", command));
    }
  }
  for (const std::string& line : lines) tell(line);
}

void Report::finish() {
  show_new();
  const std::lock_guard lock(lock_);
  size_t rest = denials_.size() - shown_ + dropped_;
  // A limit is why the command failed, so no flood of denials may hide it.
  for (size_t i = shown_; i < denials_.size(); ++i) {
    if (denials_[i].denial.kind != DenialKind::kLimit) continue;
    tell(describe(denials_[i].denial));
    --rest;
  }
  if (rest > 0) tell(cat("and ", rest, " more denials; --report FILE lists up to ", kMaxKept));
}

std::vector<CountedDenial> Report::denials() const {
  const std::lock_guard lock(lock_);
  return denials_;
}

}  // namespace policyc
