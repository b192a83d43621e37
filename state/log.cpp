#include "state/log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/text.h"
#include "state/session.h"

namespace policyc {
namespace {

constexpr off_t kLogFileBytes = 4 << 20;
constexpr size_t kLogFieldBytes = 2000;

constexpr std::array<std::pair<const char*, std::string LogEntry::*>, 8> kLogFields = {
    {{"time", &LogEntry::time},
     {"workspace", &LogEntry::workspace},
     {"agent", &LogEntry::agent},
     {"kind", &LogEntry::kind},
     {"decision", &LogEntry::decision},
     {"target", &LogEntry::target},
     {"rule", &LogEntry::rule},
     {"source", &LogEntry::source}}};

std::string log_path(std::string_view home) { return join_path(agent_state_folder(home), "log.jsonl"); }

/// Without the C library's time functions, which would load the time zone.
std::string utc_now() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const auto day = std::chrono::floor<std::chrono::days>(now);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(now - day);
  const auto two = [](unsigned long number) { return cat(number / 10, number % 10); };
  return cat(static_cast<int>(date.year()), '-', two(static_cast<unsigned>(date.month())), '-',
             two(static_cast<unsigned>(date.day())), 'T', two(clock.hours().count()), ':', two(clock.minutes().count()),
             ':', two(clock.seconds().count()), 'Z');
}

UniqueFd open_log(const std::string& path) {
  const auto try_open = [&] {
    return UniqueFd(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  };
  UniqueFd file = try_open();
  if (file || errno != ENOENT) return file;
  try {
    make_folders(std::string(parent_of(path)));
  } catch (const Error&) {
    return {};
  }
  return try_open();
}

void rotate_if_full(const UniqueFd& file, const std::string& path) {
  if (lseek(file.get(), 0, SEEK_CUR) < kLogFileBytes || flock(file.get(), LOCK_EX | LOCK_NB) < 0) return;
  struct stat current {};  // Another writer may have done it already.
  if (stat(path.c_str(), &current) < 0 || current.st_size < kLogFileBytes) return;
  // If the file cannot be moved, it starts again rather than grow for ever.
  if (rename(path.c_str(), (path + ".1").c_str()) < 0 && ftruncate(file.get(), 0) < 0) return;
}

// The next two search the raw line. A value cannot mislead them, as its quotation marks are escaped.

/// A write that a full disk cut short leaves its start in front of the next entry.
std::string_view last_entry_in(std::string_view line) {
  for (size_t at = 0; (at = line.find(R"({"version":)", 1)) != std::string_view::npos;) line.remove_prefix(at);
  return line;
}

std::string_view decision_in(std::string_view line) {
  constexpr std::string_view kStart = R"(,"decision":")";
  const size_t at = line.find(kStart);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + kStart.size());
  return line.substr(0, line.find('"'));
}

std::optional<LogEntry> parse_log_line(std::string_view line) {
  const nlohmann::json json = nlohmann::json::parse(line, nullptr, false);
  if (!json.is_object()) return std::nullopt;
  LogEntry entry;
  for (const auto& [name, field] : kLogFields) {
    if (const auto value = json.find(name); value != json.end() && value->is_string()) entry.*field = *value;
  }
  return entry;
}

}  // namespace

std::string as_json_line(const LogEntry& entry) {
  std::string line = R"({"version":1)";
  for (const auto& [name, field] : kLogFields) line += cat(",\"", name, "\":", in_quotes(entry.*field));
  return line + "}\n";
}

void append_to_log(std::string_view home, const std::vector<LogEntry>& entries) {
  if (entries.empty()) return;
  std::string lines;
  for (LogEntry entry : entries) {
    entry.time = utc_now();
    for (std::string* field : {&entry.target, &entry.rule}) {
      if (field->size() > kLogFieldBytes) field->replace(kLogFieldBytes, std::string::npos, "...");
    }
    lines += as_json_line(entry);
  }
  const std::string path = log_path(home);
  const UniqueFd file = open_log(path);
  if (file && write_all(file.get(), lines)) rotate_if_full(file, path);
}

std::vector<LogEntry> read_log(std::string_view home, const LogQuery& query) {
  const std::string workspace = query.workspace.empty() ? "" : cat(R"(,"workspace":)", in_quotes(query.workspace));
  std::vector<LogEntry> entries;
  for (const std::string& path : {log_path(home), log_path(home) + ".1"}) {
    if (entries.size() == query.latest) break;
    const Result<std::string> text = read_file(path, 16 * kLogFileBytes);
    if (!text && text.error() == ENOENT) continue;
    if (!text) fail_on_own_file("read", path, text.error());
    const std::vector<std::string_view> lines = split(*text, '\n');
    for (auto line = lines.rbegin(); line != lines.rend() && entries.size() < query.latest; ++line) {
      const std::string_view whole = last_entry_in(*line);
      if (whole.find(workspace) == std::string_view::npos) continue;
      if (query.is_wanted != nullptr && !query.is_wanted(decision_in(whole))) continue;
      if (std::optional<LogEntry> entry = parse_log_line(whole)) entries.push_back(std::move(*entry));
    }
  }
  std::ranges::reverse(entries);
  return entries;
}

}  // namespace policyc
