#include "state/log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "state/session.h"

namespace policyc {
namespace {

constexpr off_t kLogFileBytes = 4 << 20;
constexpr size_t kLogTargetBytes = 2000;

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
    return UniqueFd(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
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
  if (stat(path.c_str(), &current) == 0 && current.st_size >= kLogFileBytes)
    rename(path.c_str(), (path + ".1").c_str());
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
    if (entry.target.size() > kLogTargetBytes) entry.target.replace(kLogTargetBytes, std::string::npos, "...");
    lines += as_json_line(entry);
  }
  const std::string path = log_path(home);
  const UniqueFd file = open_log(path);
  if (file && write_all(file.get(), lines)) rotate_if_full(file, path);
}

std::vector<LogEntry> read_log(std::string_view home) {
  std::vector<LogEntry> entries;
  for (const std::string& path : {log_path(home) + ".1", log_path(home)}) {
    const Result<std::string> text = read_file(path, 16 * kLogFileBytes);
    if (!text && text.error() == ENOENT) continue;
    if (!text) fail_to(cat("read ", path), text.error());
    for (const std::string_view line : split(*text, '\n')) {
      const nlohmann::json json = nlohmann::json::parse(line, nullptr, false);
      if (!json.is_object()) continue;
      LogEntry& entry = entries.emplace_back();
      for (const auto& [name, field] : kLogFields) {
        if (const auto value = json.find(name); value != json.end() && value->is_string()) entry.*field = *value;
      }
    }
  }
  return entries;
}

}  // namespace policyc
