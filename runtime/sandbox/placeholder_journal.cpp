#include "runtime/sandbox/placeholder_journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <ctime>
#include <set>
#include <utility>

#include "base/files.h"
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
    file_ = UniqueFd(open(path_.c_str(), O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC | (create ? O_CREAT : 0), 0600));
    if (file_ && !lock_soon(file_.get(), LOCK_EX)) file_.reset();
  } while (file_ && !is_still_at(file_.get(), path_));
}

void PlaceholderJournal::add(const Entry& entry) {
  if (file_) write_all(file_.get(), journal_record(entry));
}

void PlaceholderJournal::sweep(const std::function<bool(const Entry&)>& clear) {
  if (!file_ || lseek(file_.get(), 0, SEEK_SET) < 0) return;
  const Result<std::string> text = read_all(file_.get(), kMaxJournalBytes);
  if (!text) return;
  std::set<std::pair<std::string, std::string>, std::greater<>> entries;
  for (const std::string_view record : split(*text, '\0')) {
    const size_t gap = record.find(" /");
    if (gap != std::string_view::npos) entries.emplace(record.substr(gap + 1), record.substr(0, gap));
  }
  std::string kept;
  for (const auto& [path, identity] : entries) {
    if (const Entry entry{path, identity}; !clear(entry)) kept += journal_record(entry);
  }
  if (kept.empty()) {
    unlink(path_.c_str());
  } else if (kept.size() != text->size()) {
    write_file_atomically(path_, kept, 0600);
  }
}

}  // namespace policyc
