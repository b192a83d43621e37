// The hook's decisions and the sandbox's denials, as JSON lines. Two files of 4 MiB are kept.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

struct LogEntry {
  std::string time;  ///< UTC, as in 2026-01-31T12:00:00Z. `append_to_log` fills it in.
  std::string workspace;
  std::string agent;     ///< Empty for `policyc run`.
  std::string kind;      ///< "command", "escalation", "read", "write", "network", "socket" or "syscall".
  std::string decision;  ///< The hook's "allow", "ask" or "deny"; "blocked" by the sandbox; "ran" outside it.
  std::string target;    ///< This and `rule` are cut at 2,000 bytes.
  std::string rule;
  std::string source;
};

/// Best effort: a full disk or a read-only home must not stop the work.
void append_to_log(std::string_view home, const std::vector<LogEntry>& entries);

struct LogQuery {
  std::string workspace;                              ///< Empty for all.
  bool (*is_wanted)(std::string_view decision) = {};  ///< Null for all.
  size_t latest = SIZE_MAX;
};

/// Oldest first. Damaged lines are passed over. Only the lines that are asked for are parsed.
std::vector<LogEntry> read_log(std::string_view home, const LogQuery& query = {});

std::string as_json_line(const LogEntry& entry);

}  // namespace policyc
