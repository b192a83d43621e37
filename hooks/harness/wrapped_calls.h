// The hook's side of `WrappedScript`, for agents whose hook rewrites a command and whose own rules then prompt for it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hooks/harness/harness.h"
#include "hooks/harness/wrapped_script.h"

namespace policyc {

struct RoutedCommand {
  WrappedScript wrapped;
  Judgement judgement;
  bool escalation_would_help = false;  ///< For a denial.

  bool is_denied() const { return judgement.verdict.decision == Decision::kDeny; }
  /// Why a rule asks, or nothing.
  std::string note_for_person() const;
};

/// Judges the model's command, which may itself be a wrapper or `policyc allow`, and picks the way that it runs.
RoutedCommand route_command(const PolicyView& policy, const std::string& command, const std::string& folder);
/// Logs the decision, and voids the note of an earlier prompt for the same command, which may have been declined.
void record_route(const RoutedCommand& routed, const Session& session, HookContext& context);

std::string opening_note(const Places& places);

/// A listing may name hidden paths without having tried to read them, so this comes before `unreported_reads`.
bool tells_of_denial(std::string_view output);
/// `exec` sees only a command's words, while its output may name more hidden paths. Logs them, and gives a line each.
std::vector<std::string> unreported_reads(HookContext& context, const std::string& output, const std::string& folder);

}  // namespace policyc
