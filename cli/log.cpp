// `policyc log`: prints the latest of the hook's decisions and the sandbox's denials.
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
  const auto is_denial = [](std::string_view decision) { return decision != "allow" && decision != "approved"; };
  const std::vector<LogEntry> entries =
      read_log(find_home(), {workspace, options.denied ? +is_denial : nullptr, options.count});
  std::string text;
  for (const LogEntry& entry : entries) text += options.json ? as_json_line(entry) : log_line(entry, options.all);
  print(text);
  if (entries.empty() && options.count > 0 && !options.json)
    tell(options.all ? "the log is empty" : "nothing is logged for this workspace; see --all");
  return 0;
}

}  // namespace policyc
