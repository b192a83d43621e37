#include "hooks/harness/claude_notes.h"

#include <array>
#include <ctime>
#include <map>

#include "base/text.h"
#include "hooks/hidden_paths.h"
#include "state/log.h"

namespace policyc {
namespace {

constexpr size_t kMaxNotedDenials = 10;
constexpr size_t kScannedOutputBytes = 64 << 10;
/// Claude Code may cut an output longer than this, and the denials at its end with it.
constexpr size_t kUncutOutputBytes = 8000;
constexpr std::string_view kReportedDenial = "policyc: denied ";
constexpr std::string_view kNoWayOut =
    "The policy lets nothing run outside the sandbox, so tell the user what you need.";

std::string_view end_of_output(std::string_view output) {
  return output.substr(output.size() - std::min(output.size(), kScannedOutputBytes));
}

bool speaks_of_refusal(std::string_view text) {
  return text.find("denied") != std::string_view::npos || text.find("EACCES") != std::string_view::npos;
}

/// In the log's form, which sorts as text.
std::string start_time_of(const FinishedCommand& command) {
  const time_t start = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - command.duration);
  tm parts{};
  gmtime_r(&start, &parts);
  std::array<char, 32> text{};
  return {text.data(), strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::vector<LogEntry> latest_blocked(const Places& places) {
  constexpr size_t kLatest = 500;  // A run logs at most 20, and other runs may have ended since.
  const auto is_blocked = [](std::string_view decision) { return decision == "blocked"; };
  return read_log(places.home, {places.workspace, is_blocked, kLatest});
}

std::string way_out(const PolicyView& policy) {
  return policy.settings.commands.no_escalation ? std::string(kNoWayOut) : claude_retry_advice(policy.places);
}

}  // namespace

std::string claude_opening_note(const PolicyView& policy) {
  return cat(
      "Shell commands run in the policyc sandbox. They can write in ", printable(policy.places.workspace),
      " and $TMPDIR, and reach only the hosts that the policy lists. Credentials are hidden; agents' settings and "
      "git hooks are read-only. A command's processes end with it, so start servers with run_in_background. "
      "Whatever is blocked is named in a line that starts with \"policyc: denied\". ",
      way_out(policy));
}

std::string claude_retry_advice(const Places& /*unused*/) {
  return "If the task needs what was blocked, run the command again with the Bash tool's dangerouslyDisableSandbox: "
         "true, which asks the user.";
}

bool may_show_denial(const FinishedCommand& command) {
  return command.failed || speaks_of_refusal(end_of_output(command.output));
}

std::string claude_denial_note(const PolicyView& policy, const FinishedCommand& command) {
  std::string reported;
  std::string complaints;
  for (const std::string_view line : split(end_of_output(command.output), '\n')) {
    if (line.find(kReportedDenial) != std::string_view::npos) {
      reported += cat(line, '\n');
    } else if (command.failed || speaks_of_refusal(line)) {
      complaints += cat(line, '\n');
    }
  }

  std::map<std::string, std::string> blocked;
  bool has_unlisted_host = false;
  const auto note = [&](std::string_view kind, std::string_view target, std::string_view rule) {
    has_unlisted_host |= kind == "network" && rule == "not an allowed host";
    if (blocked.size() < kMaxNotedDenials) blocked.emplace(cat(kind, ' ', printable(target)), printable(rule));
  };
  // A command can print such a line itself, so the names come from the log.
  const bool may_be_cut = command.failed && command.output.size() > kUncutOutputBytes;
  const std::string start = start_time_of(command);
  for (const LogEntry& entry :
       may_be_cut || !reported.empty() ? latest_blocked(policy.places) : std::vector<LogEntry>()) {
    if ((may_be_cut && entry.time >= start) ||
        reported.find(cat(' ', printable(entry.target), ": ")) != std::string::npos) {
      note(entry.kind, entry.target, entry.rule);
    }
  }
  for (const Denial& denial : hidden_paths_named_in(complaints, policy.places, policy.hidden(), command.folder)) {
    note(to_string(denial.kind), denial.target, denial.rule);
  }
  if (blocked.empty()) return {};

  std::string text = "The policyc sandbox blocked:\n";
  for (const auto& [what, rule] : blocked) text += cat("- ", what, " (", rule, ")\n");
  if (has_unlisted_host && !policy.settings.commands.no_escalation) {
    text += "To ask the user for a host, send this as a command of its own: policyc allow HOST\n";
  }
  return text + way_out(policy);
}

}  // namespace policyc
