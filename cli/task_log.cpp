#include "cli/task_log.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace policyc {

void TaskLog::add(std::string_view output) {
  pending_ += output;
  take(secrets_.mask(pending_, false));
}

void TaskLog::take(std::string_view masked) {
  for (const char letter : masked) {
    if (letter == '\n' || letter == '\r') {
      end_line();
      continue;
    }
    line_ += letter == '\t' ? ' ' : letter;
    if (line_.size() == kMaxLineBytes) end_line();
  }
}

void TaskLog::end_line() {
  if (line_.empty()) return;
  if (tail_.size() == kTailLines) tail_.pop_front();
  tail_.push_back(printable(line_));
  line_.clear();
  // A full disk must not end the set-up: the tail is still shown.
  if (file_ && unwritten_lines_ == 0 && written_ < kMaxFileBytes && write_all(file_.get(), tail_.back() + '\n')) {
    written_ += tail_.back().size() + 1;
  } else {
    ++unwritten_lines_;
  }
}

void TaskLog::finish() {
  take(secrets_.mask(pending_, true));
  end_line();
  if (!file_) return;
  const size_t kept = std::min(unwritten_lines_, tail_.size());
  std::string rest = unwritten_lines_ > kept ? cat("[", unwritten_lines_ - kept, " lines left out]\n") : "";
  for (size_t i = tail_.size() - kept; i < tail_.size(); ++i) rest += cat(tail_[i], '\n');
  if (!write_all(file_.get(), rest)) tell(cat("cannot write all of the set-up's log: ", describe_errno(errno)));
}

}  // namespace policyc
