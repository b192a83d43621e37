#include "state/ledger.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <memory>

#include "base/files.h"
#include "base/own_file.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr off_t kLedgerTidyBytes = 256 << 10;
constexpr off_t kMaxLedgerBytes = 32 << 20;
constexpr size_t kLedgerTidyRecords = 100'000;
/// A tidied file starts with this and its size then, which reads as a damaged record.
constexpr std::string_view kLedgerTidiedMark = "tidied ";

/// A record is "1 DEVICE INODE BIRTH IS_SOCKET PATH" and a NUL, where 1 is the version. A damaged one is passed over.
struct LedgerRecord {
  FileIdentity file;
  std::string_view path;
};

std::optional<LedgerRecord> parse_ledger_record(std::string_view text) {
  const auto take_number = [&text](auto& number) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(std::min<size_t>(end - text.data() + 1, text.size()));
    return error == std::errc();
  };
  int version = 0;
  int is_socket = 0;
  FileIdentity file;
  if (!take_number(version) || version != 1 || !take_number(file.device) || !take_number(file.inode) ||
      !take_number(file.born) || !take_number(is_socket)) {
    return std::nullopt;
  }
  file.is_socket = is_socket != 0;
  return LedgerRecord{file, text};
}

/// A command can open the file and lock it too, so the wait is bounded. The lock only spares other runs a false "no".
class LedgerLock {
 public:
  LedgerLock(const UniqueFd& file, int kind) : fd_(file.get()) {
    constexpr int kTries = 2000;
    const timespec pause{0, 50'000};
    for (int i = 0; i < kTries && flock(fd_, kind | LOCK_NB) < 0 && errno == EWOULDBLOCK; ++i)
      nanosleep(&pause, nullptr);
  }
  ~LedgerLock() {
    const int saved = errno;
    flock(fd_, LOCK_UN);
    errno = saved;
  }
  LedgerLock(const LedgerLock&) = delete;
  LedgerLock& operator=(const LedgerLock&) = delete;

 private:
  int fd_;
};

}  // namespace

Ledger& Ledger::of(const std::string& private_folder) {
  static auto& ledgers = *new std::map<std::string, std::unique_ptr<Ledger>>;  // Threads may outlast main.
  std::unique_ptr<Ledger>& ledger = ledgers[private_folder];
  if (!ledger) ledger.reset(new Ledger(private_folder + ".made"));
  return *ledger;
}

void Ledger::open_for_writing() {
  file_ = open_own_file(path_, O_RDWR | O_APPEND);
  if (!file_ || !is_untidy()) return;
  const LedgerLock exclusive(file_, LOCK_EX);
  drop_what_has_gone();
}

// Tidying looks at every file, so it waits until the ledger has doubled.
bool Ledger::is_untidy() const {
  const off_t size = lseek(file_.get(), 0, SEEK_END);
  if (size <= kLedgerTidyBytes) return false;
  std::array<char, 32> start{};
  off_t tidied = 0;
  if (pread(file_.get(), start.data(), start.size(), 0) > 0 &&
      std::string_view(start.data(), start.size()).starts_with(kLedgerTidiedMark)) {
    std::from_chars(start.data() + kLedgerTidiedMark.size(), start.data() + start.size(), tidied);
  }
  return size / 2 > tidied || size >= kMaxLedgerBytes;
}

std::string Ledger::content(size_t from) const {
  struct stat status {};
  if (fstat(file_.get(), &status) < 0 || status.st_uid != geteuid()) return {};
  const auto start = static_cast<off_t>(from);
  std::string text(std::max<off_t>(std::min(status.st_size, kMaxLedgerBytes) - start, 0), '\0');
  text.resize(std::max<ssize_t>(pread(file_.get(), text.data(), text.size(), start), 0));
  return text;
}

void Ledger::drop_what_has_gone() {
  const std::string text = content();
  std::string kept;
  std::set<std::string_view> seen;
  for (const std::string_view line : split(text, '\0')) {
    const std::optional<LedgerRecord> record = parse_ledger_record(line);
    const Result<FileIdentity> now = record ? identify(AT_FDCWD, std::string(record->path)) : Errno{ENOENT};
    if (now && *now == record->file && seen.insert(line).second) kept += cat(line, '\0');
  }
  // In place, since other runs hold it open. A crash here makes files read-only, and never the other way round.
  if (ftruncate(file_.get(), 0) == 0) write_all(file_.get(), cat(kLedgerTidiedMark, kept.size(), '\0', kept));
}

void Ledger::read_new_records() const {
  size_t from = read_to_ - last_read_.size();
  std::string text = content(from);
  if (!text.starts_with(last_read_)) {
    read_.clear();
    last_read_.clear();
    from = 0;
    text = content();
  }
  text.resize(text.rfind('\0') + 1);
  const std::vector<std::string_view> lines = split(text, '\0');
  for (const std::string_view line : lines) {
    if (const std::optional<LedgerRecord> record = parse_ledger_record(line)) read_.insert(record->file);
  }
  read_to_ = from + text.size();
  if (!lines.empty()) last_read_ = text.substr(lines.back().data() - text.data());
}

long Ledger::record(int folder, const std::string& name, const std::string& path, const std::function<long()>& make,
                    bool binds) {
  const std::lock_guard threads(lock_);
  const LedgerLock runs(file_, LOCK_EX);
  if (made_.size() >= kLedgerTidyRecords) {
    drop_what_has_gone();
    made_.clear();
  }
  const int64_t before = file_clock_now();
  const long result = make();
  const Result<FileIdentity> made = result < 0 ? Errno{} : identify(folder, name);
  // A command must not come by one of the host's sockets by moving it to a name that gets recorded.
  if (!made || (made->is_socket && (!binds || (made->born != 0 && made->born < before)))) return result;
  made_.insert(*made);
  // With no birth time, an inode number could come to mean another file, so it counts only during this run.
  if (made->born != 0 && lseek(file_.get(), 0, SEEK_END) < kMaxLedgerBytes) {
    write_all(file_.get(),
              cat("1 ", made->device, ' ', made->inode, ' ', made->born, made->is_socket ? " 1 " : " 0 ", path, '\0'));
  }
  return result;
}

bool Ledger::contains(const FileIdentity& file) const {
  const std::lock_guard threads(lock_);
  if (made_.contains(file) || read_.contains(file)) return true;
  if (!file_) file_ = UniqueFd(open(path_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file_) return false;
  const LedgerLock runs(file_, LOCK_SH);
  read_new_records();
  return read_.contains(file);
}

bool Ledger::was_made_by_command(const std::string& path) const {
  const Result<FileIdentity> file = identify(AT_FDCWD, path);
  return file && contains(*file);
}

}  // namespace policyc
