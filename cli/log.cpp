#include "state/log.h"

#include "base/text.h"
#include "cli/find_places.h"
#include "cli/options.h"
#include "cli/output.h"

namespace policyc {
namespace {

std::string log_line(const LogEntry& entry, bool with_workspace) {
  std::string line = cat(entry.time, "  ", entry.decision, ' ', entry.kind, "  ", entry.target);
  if (entry.decision != "allow" && !entry.rule.empty()) line += cat("  <- ", entry.rule);
  if (with_workspace) line += cat("  in ", entry.workspace);
  return printable(line) + '\n';
}

}  // namespace

int log_command(const LogOptions& options) {
  const std::string workspace = options.all ? "" : find_places(options.policy.workspace).workspace;
  std::vector<LogEntry> entries = read_log(find_home());
  std::erase_if(entries, [&](const LogEntry& entry) {
    return (!options.all && entry.workspace != workspace) ||
           (options.denied && (entry.decision == "allow" || entry.decision == "approved"));
  });
  std::string text;
  for (size_t i = entries.size() - std::min(entries.size(), options.count); i < entries.size(); ++i) {
    text += options.json ? as_json_line(entries[i]) : log_line(entries[i], options.all);
  }
  print(text);
  if (entries.empty() && !options.json)
    tell(options.all ? "the log is empty" : "nothing is logged for this workspace; see --all");
  return 0;
}

}  // namespace policyc
