#include "state/task_record.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <charconv>

#include "base/file_view.h"
#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "state/session.h"

namespace policyc {
namespace {

constexpr std::string_view kTaskHeading = "policyc task 1";
constexpr size_t kMaxTaskRecordBytes = 4096;

}  // namespace

TaskRecord::TaskRecord(const std::string& home, const std::string& workspace)
    : stem_(cat(agent_state_folder(home), "/tasks/", sha256_hex(workspace).substr(0, 32))) {}

SetupState TaskRecord::read() const {
  const Result<std::string> content = read_file(stem_ + ".record", kMaxTaskRecordBytes);
  if (!content) return {};
  const std::vector<std::string_view> lines = split(*content, '\n');
  if (lines.size() < 3 || lines[0] != kTaskHeading) return {};
  if (lines[1] == "done" && lines.size() == 7) {
    return {.done = SetupDigests{cat(lines[2]), cat(lines[3]), cat(lines[4]), cat(lines[5]), cat(lines[6])}};
  }
  int64_t since = 0;
  if (lines[1] != "begun" || std::from_chars(lines[2].begin(), lines[2].end(), since).ec != std::errc()) return {};
  return {.unsearched_since = since};
}

void TaskRecord::write(const SetupState& state) const {
  std::string body = "failed\n";
  if (state.unsearched_since) {
    body = cat("begun\n", *state.unsearched_since, '\n');
  } else if (state.done) {
    const auto& [script, policy, engine, workspace, inputs] = *state.done;
    body = cat(join({"done", script, policy, engine, workspace, inputs}, "\n"), '\n');
  }
  write_own_file(stem_ + ".record", cat(kTaskHeading, '\n', body));
}

std::string TaskRecord::log_path() const { return stem_ + ".log"; }

UniqueFd TaskRecord::take_turn(const std::function<void()>& waiting) const { return lock(".turn", LOCK_EX, waiting); }

UniqueFd TaskRecord::occupy(bool alone, const std::function<void()>& waiting) const {
  return lock(".users", alone ? LOCK_EX : LOCK_SH, waiting);
}

UniqueFd TaskRecord::lock(const char* suffix, int kind, const std::function<void()>& waiting) const {
  make_folders(std::string(parent_of(stem_)));
  const std::string path = stem_ + suffix;
  UniqueFd file = open_own_file(path, O_RDWR);
  if (file && flock(file.get(), kind | LOCK_NB) == 0) return file;
  if (file && errno == EWOULDBLOCK) {
    waiting();
    if (flock(file.get(), kind) == 0) return file;
  }
  fail_on_own_file("lock", path);
}

// The empty lock files stay, as a running task may hold them.
std::vector<std::string> TaskRecord::forget(bool all) const {
  const std::string folder(parent_of(stem_));
  const Result<std::vector<FolderEntry>> entries = disk().list(folder);
  std::vector<std::string> removed;
  for (const FolderEntry& entry : entries ? *entries : std::vector<FolderEntry>()) {
    std::string path = join_path(folder, entry.name);
    if (!(all || path.starts_with(stem_)) || !(path.ends_with(".record") || path.ends_with(".log"))) continue;
    // Without it, the next task would not look for a secret that is still in a file.
    if (!all && path.ends_with(".record") && read().unsearched_since) continue;
    if (unlink(path.c_str()) < 0 && errno != ENOENT) fail_to(cat("remove ", printable(path)));
    removed.push_back(std::move(path));
  }
  return removed;
}

void TaskRecord::discard() const {
  if (!read().unsearched_since) unlink((stem_ + ".record").c_str());
  for (const char* suffix : {".log", ".turn", ".users"}) unlink((stem_ + suffix).c_str());
}

}  // namespace policyc
