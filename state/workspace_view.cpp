#include "state/workspace_view.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "base/byte_stream.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "state/change_stamp.h"
#include "state/ledger.h"
#include "state/remembered_search.h"

namespace policyc {
namespace {

/// A smaller file is read as quickly as a memo is saved.
constexpr off_t kLeastRememberedBytes = 512 << 10;

std::string stamp_line(const ChangeStamp& stamp) {
  return cat(stamp.device, ' ', stamp.mount, ' ', stamp.inode, ' ', stamp.changed, '\n');
}

}  // namespace

const WorkspaceView& WorkspaceView::of(const std::string& private_folder, const std::string& home) {
  // Never destroyed, as other threads may use them while the process exits.
  static auto& views = *new std::map<std::pair<std::string, std::string>, WorkspaceView>;
  static std::mutex lock;
  const std::lock_guard guard(lock);
  return views.try_emplace({private_folder, home}, Ledger::of(private_folder), home).first->second;
}

std::vector<TreeFind> WorkspaceView::search(const std::string& root, const TreeQuery& query) const {
  return remembered_search(memos_, root, query);
}

Result<std::string> WorkspaceView::summarise(const std::string& path, const FileQuery& query) const {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) < 0) return Errno{};
  if (query.key.empty() || !S_ISREG(status.st_mode) || status.st_size < kLeastRememberedBytes)
    return summarise_open_file(file.get(), query);

  const std::string key = cat("file", '\0', path, '\0', query.limit, '\0', query.key);
  if (const std::optional<std::string> memo = memos_.load(key)) {
    const std::string line = stamp_line(current_stamp(file.get(), ""));
    if (memo->starts_with(line)) return memo->substr(line.size());
  }
  const ChangeStamp stamp = stamp_before_reading(file.get());
  Result<std::string> answer = summarise_open_file(file.get(), query);
  if (answer && stamp) memos_.save(key, stamp_line(stamp) + *answer);
  return answer;
}

}  // namespace policyc
