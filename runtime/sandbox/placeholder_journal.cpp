#include "runtime/sandbox/placeholder_journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>
#include <ctime>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxJournalBytes = size_t{64} << 20;

/// "IDENTITY PATH", ended by NUL. The file's name holds the version.
std::string journal_record(const PlaceholderJournal::Entry& entry) {
  return cat(entry.identity, ' ', entry.path, '\0');
}

}  // namespace

bool lock_soon(int fd, int operation) {
  const timespec millisecond{0, 1'000'000};
  for (int waited = 0; flock(fd, operation | LOCK_NB) < 0; ++waited) {
    if (errno != EWOULDBLOCK || waited == 5000) return false;
    nanosleep(&millisecond, nullptr);
  }
  return true;
}

bool is_still_at(int fd, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(fd, &opened) == 0 && lstat(path.c_str(), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

PlaceholderJournal::PlaceholderJournal(const std::string& home, bool create)
    : path_(join_path(home, ".local/state/policyc/agents/placeholders.1")) {
  try {
    if (create) make_folders(std::string(parent_of(path_)));
  } catch (const Error&) {
    return;
  }
  do {
    file_ = create ? open_own_file(path_, O_RDWR | O_APPEND)
                   : UniqueFd(open(path_.c_str(), O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file_ && !lock_soon(file_.get(), LOCK_EX)) file_.reset();
  } while (file_ && !is_still_at(file_.get(), path_));
}

void PlaceholderJournal::add(const Entry& entry) {
  // The first NUL ends a record that a full disk has cut short.
  const bool is_listed = file_ && write_all(file_.get(), '\0' + journal_record(entry));
  if (!is_listed && !entry.identity.starts_with(kIntent)) unlisted_.push_back(entry);
}

void PlaceholderJournal::sweep(const std::function<bool(const Entry&)>& clear) {
  if (!file_ || lseek(file_.get(), 0, SEEK_SET) < 0) return;
  const Result<std::string> text = read_all(file_.get(), kMaxJournalBytes);
  if (!text) return;
  std::set<std::pair<std::string, std::string>, std::greater<>> entries;
  std::pair<std::string, std::string> previous;
  for (const std::string_view record : split(*text, '\0')) {
    const size_t gap = record.find(" /");
    if (gap == std::string_view::npos) continue;
    if (previous.second.starts_with(kIntent) && previous.first == record.substr(gap + 1) && gap > 0)
      entries.erase(previous);
    previous = *entries.emplace(record.substr(gap + 1), record.substr(0, gap)).first;
  }
  std::string kept;
  for (const auto& [path, identity] : entries) {
    if (const Entry entry{path, identity}; !clear(entry)) kept += journal_record(entry);
  }
  // Only the lock's holder writes the draft, so it can have one name, by which a killed run's is found.
  const std::string draft = path_ + ".new";
  unlink(draft.c_str());
  if (kept.empty()) {
    unlink(path_.c_str());
  } else if (kept.size() != text->size()) {
    const UniqueFd file = open_own_file(draft, O_WRONLY | O_TRUNC);
    // On a full disk the longer list stays, which does no harm.
    if (!file || !write_all(file.get(), kept) || rename(draft.c_str(), path_.c_str()) < 0) unlink(draft.c_str());
  }
}

}  // namespace policyc
