#include "state/session.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <ctime>

#include "base/file_view.h"
#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kStateIdDigits = 32;
constexpr size_t kMaxSessionBytes = 4 << 20;
constexpr time_t kSessionDaySeconds = 24L * 3600;
constexpr time_t kIdleSessionSeconds = 30 * kSessionDaySeconds;
constexpr time_t kStaleNoteSeconds = 7 * kSessionDaySeconds;
/// Then "name=value" fields, each ended by a NUL, then an empty field.
constexpr std::string_view kSessionHeading = "policyc session 1\n";
/// The last field, which earlier releases did not write. A garbled path would lead to another policy, or to none.
constexpr std::string_view kSessionChecksum = "sha256";

bool is_whole_session_record(std::string_view record) {
  if (!record.starts_with(kSessionHeading) || !record.ends_with(std::string_view("\0\0", 2))) return false;
  const size_t last = record.rfind(cat('\0', kSessionChecksum, '='));
  if (last == std::string_view::npos) return true;
  return record.substr(last + 1) == cat(kSessionChecksum, '=', sha256_hex(record.substr(0, last + 1)), '\0', '\0');
}

std::string sessions_folder(std::string_view home) { return join_path(agent_state_folder(home), "sessions"); }

void remove_session_folder(const std::string& folder) {
  if (const Result<std::vector<FolderEntry>> entries = disk().list(folder)) {
    for (const FolderEntry& entry : *entries) unlink(join_path(folder, entry.name).c_str());
  }
  rmdir(folder.c_str());
}

bool is_unchanged_for(const std::string& path, time_t seconds) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && time(nullptr) - status.st_mtime > seconds;
}

/// Marks a session as in use, and removes what nobody came back for. A value with a dot in its name, such as a ticket,
/// is about one call.
void renew_session(const std::string& folder) {
  if (const Result<std::vector<FolderEntry>> entries = disk().list(folder)) {
    for (const FolderEntry& entry : *entries) {
      const std::string path = join_path(folder, entry.name);
      if (entry.name.find('.') != std::string::npos && is_unchanged_for(path, kStaleNoteSeconds)) unlink(path.c_str());
    }
  }
  for (const std::string& path : {folder, join_path(folder, "record")}) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

/// An agent that is killed never says that its session has ended.
void remove_idle_sessions(const std::string& sessions) {
  const Result<std::vector<FolderEntry>> entries = disk().list(sessions);
  if (!entries) return;
  for (const FolderEntry& entry : *entries) {
    const std::string folder = join_path(sessions, entry.name);
    if (entry.type == FileType::kFolder && is_unchanged_for(folder, kIdleSessionSeconds)) remove_session_folder(folder);
  }
}

}  // namespace

std::string agent_state_folder(std::string_view home) { return join_path(home, ".local/state/policyc/agents"); }

bool is_state_id(std::string_view text) {
  return text.size() == kStateIdDigits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string Session::id_for(std::string_view agent, std::string_view agents_own_id, std::string_view folder) {
  return sha256_hex(cat(agent, '\0', folder, '\0', agents_own_id)).substr(0, kStateIdDigits);
}

std::optional<Session> Session::load(std::string_view home, std::string_view id) {
  if (!is_state_id(id)) return std::nullopt;
  Session session(join_path(sessions_folder(home), id), id);
  const std::string path = join_path(session.folder_, "record");
  const Result<std::string> record = read_file(path, kMaxSessionBytes);
  if (!record && record.error() == ENOENT) return std::nullopt;
  if (!record) fail_on_own_file("read", path, record.error());
  if (!is_whole_session_record(*record)) {
    throw Error(cat("the session record ", printable(path), " is damaged or from a newer policyc; remove it"));
  }
  for (const std::string_view field : split(std::string_view(*record).substr(kSessionHeading.size()), '\0')) {
    const size_t equals = field.find('=');
    session.fields_.emplace(field.substr(0, equals), field.substr(equals + 1));
  }
  session.fields_.erase(std::string(kSessionChecksum));
  if (is_unchanged_for(path, kSessionDaySeconds)) renew_session(session.folder_);
  return session;
}

Session Session::create(std::string_view home, std::string_view id, const Environment& fields) {
  remove_idle_sessions(sessions_folder(home));
  const std::string folder = join_path(sessions_folder(home), id);
  make_folders(folder);
  std::string record(kSessionHeading);
  for (const auto& [name, value] : fields) record += cat(name, '=', value, '\0');
  record += cat(kSessionChecksum, '=', sha256_hex(record), '\0');
  const std::string draft = cat(folder, "/draft.", getpid());
  write_file_atomically(draft, record + '\0', 0600);
  const int error = link(draft.c_str(), join_path(folder, "record").c_str()) < 0 ? errno : 0;
  unlink(draft.c_str());
  std::optional<Session> session = load(home, id);
  if (!session) fail_on_own_file("write", join_path(folder, "record"), error);
  return std::move(*session);
}

void Session::put(std::string_view name, std::string_view value) const {
  write_own_file(join_path(folder_, name), value);
}

std::optional<std::string> Session::get(std::string_view name) const {
  Result<std::string> value = read_file(join_path(folder_, name), kMaxSessionBytes);
  if (value) return std::move(*value);
  // Some values restrict by being there, so one that cannot be read is not taken for absent.
  return value.error() == ENOENT ? std::nullopt : std::optional(std::string());
}

std::optional<std::string> Session::take(std::string_view name) const {
  std::optional<std::string> value = get(name);
  if (unlink(join_path(folder_, name).c_str()) < 0) return std::nullopt;
  return value;
}

void Session::end() const { remove_session_folder(folder_); }

}  // namespace policyc
