#include "hooks/harness/codex.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "hooks/harness/codex_patch.h"
#include "hooks/harness/codex_setup.h"
#include "hooks/harness/codex_wrapper.h"
#include "hooks/harness/wrapped_calls.h"
#include "hooks/judge_commands.h"
#include "hooks/judge_wording.h"
#include "hooks/shell/analysis.h"

namespace policyc {
namespace {

using CodexJson = nlohmann::json;
using CodexWay = WrappedScript::Way;

constexpr std::string_view kCodexInterrupt = "\x03";

const std::string& codex_text(const CodexJson& object, const char* key) {
  const auto member = object.find(key);
  if (member == object.end() || !member->is_string()) throw Error(cat("denied: the event has no text for ", key));
  const auto& text = member->get_ref<const std::string&>();
  if (text.find('\0') != std::string::npos) throw Error(cat("denied: the event's ", key, " holds a NUL"));
  return text;
}

/// `for_person` is shown by Codex's interface, and not to the model.
std::string codex_reply(std::string_view event_name, CodexJson output, const std::string& for_person = {}) {
  output["hookEventName"] = event_name;
  CodexJson reply = {{"hookSpecificOutput", std::move(output)}};
  if (!for_person.empty()) reply["systemMessage"] = for_person;
  return reply.dump(-1, ' ', false, CodexJson::error_handler_t::replace) + '\n';
}

std::string codex_refusal(std::string_view event_name, const std::string& reason) {
  if (event_name == "SessionStart" || event_name == "PostToolUse") {
    return codex_reply(event_name, {{"additionalContext", reason}}, reason);
  }
  if (event_name == "PermissionRequest") {
    return codex_reply(event_name, {{"decision", {{"behavior", "deny"}, {"message", reason}}}});
  }
  return codex_reply("PreToolUse", {{"permissionDecision", "deny"}, {"permissionDecisionReason", reason}});
}

std::string codex_retry_advice(const Places& /*places*/) {
  return cat(
      "If the task needs this, ask the user to let it run outside the sandbox. Both parts are needed: send the "
      "command as policyc escalate -- '<command>', and call the tool with ",
      kCodexPromptParameters, '.');
}

/// Names the note that the process of a tool call is confined and reads a terminal.
std::string codex_terminal_note(std::string_view call_id) { return cat("terminal.", sha256_hex(call_id)); }

/// No variable tells. But with its network off, Codex's sandbox refuses the sockets that ours is built with.
bool inside_codex_sandbox() {
  return prctl(PR_GET_SECCOMP) > 0 && !UniqueFd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) && errno == EPERM;
}

Execution prepare_codex_exec(const Session& session, std::vector<std::string> argv, const Environment& environment) {
  if (inside_codex_sandbox()) {
    throw Error(
        "nothing was run: Codex started policyc inside its own sandbox, where another cannot be made. "
        "The user can run policyc doctor in a terminal to see which of Codex's settings causes this");
  }
  const std::string call_id = variable(environment, "CODEX_TOOL_CALL_ID");
  if (!call_id.empty() && isatty(STDIN_FILENO) != 0) session.put(codex_terminal_note(call_id), "");
  return {.argv = std::move(argv)};
}

/// One event that policyc has something to say about.
class CodexEvent {
 public:
  /// The event's `cwd` is the model's choice, so only the hook's own folder says what the workspace is.
  CodexEvent(const CodexJson& event, HookContext& context)
      : event_(event),
        context_(context),
        session_(context.open_session(codex_text(event, "session_id"), context.own_folder())),
        policy_(context.policy()) {}

  std::string start_session() {
    std::string note = opening_note(policy_.places);
    if (may_escalate()) note += cat(' ', codex_retry_advice(policy_.places));
    const std::string notices = join(context_.notices(), "\n");
    return codex_reply("SessionStart", {{"additionalContext", note}}, notices.empty() ? "" : "policyc: " + notices);
  }

  std::string before_command() {
    const std::string& command = input("command");
    if (const std::optional<ShellPatch> patch = as_shell_patch(command)) {
      // Codex applies it itself, which wrapping would prevent.
      const std::string denial = judge_patch(patch->patch, join_path(folder(), patch->folder));
      return denial.empty() ? rewrite(patch->script()) : denial;
    }
    const RoutedCommand routed = route_command(policy_, command, folder());
    record_route(routed, session_, context_);
    if (routed.is_denied()) return deny(routed.judgement, routed.escalation_would_help);
    if (routed.wrapped.way != CodexWay::kExec) {
      session_.take(codex_terminal_note(codex_text(event_, "tool_use_id")));  // Some providers repeat these ids.
    }
    return rewrite(routed.wrapped.command(executable(), session_), routed.note_for_person());
  }

  std::string before_patch() { return judge_patch(input("command"), folder()); }

  std::string before_image() {
    const std::string path = join_path(folder(), input("path"));  // Codex does not expand "~".
    const Judgement judgement = judge_read(policy_, path, folder());
    if (judgement.verdict.allowed()) return {};
    context_.log("read", path, judgement.verdict);
    return deny(judgement, false);
  }

  /// A justification is the only sign of `require_escalated`, without which an approval would be wasted.
  std::string before_command_prompt() {
    const std::optional<WrappedScript> wrapped = read_wrapper(input("command"), executable());
    if (!wrapped || wrapped->way == CodexWay::kExec) return {};
    if (!event_.at("tool_input").contains("description")) {
      return codex_refusal("PermissionRequest",
                           cat("policyc: this command needs the user's approval, and they have not "
                               "been asked yet. Send the same command again with ",
                               kCodexPromptParameters, '.'));
    }
    note_prompt(session_, *wrapped);
    return {};
  }

  /// Codex takes our sandbox for none, and would prompt for every line. That is left to happen for a process that is
  /// not known to be confined, and for text that a command rule would stop.
  std::string before_input_prompt() {
    const std::string& typed = input("chars");
    if (typed != kCodexInterrupt) {
      if (!session_.get(codex_terminal_note(input("parent_call_id")))) return {};
      ShellAnalysis analysis = analyse_shell(typed);
      analysis.opaque.reset();  // Most input is not shell text at all.
      if (!judge_commands(policy_, typed, analysis, true).verdict.allowed()) return {};
    }
    return codex_reply("PermissionRequest", {{"decision", {{"behavior", "allow"}}}});
  }

  std::string after_command() {
    const std::optional<WrappedScript> wrapped = read_wrapper(input("command"), executable());
    if (!wrapped || wrapped->way == CodexWay::kEscalate) return {};
    const auto& output = event_.at("tool_response").get_ref<const std::string&>();
    std::vector<std::string> lines = unreported_reads(context_, output, folder());
    if (lines.empty()) return {};
    if (may_escalate()) lines.push_back(codex_retry_advice(policy_.places));
    return codex_reply("PostToolUse", {{"additionalContext", join(lines, "\n")}});
  }

 private:
  const std::string& input(const char* key) const {
    if (!event_.contains("tool_input")) throw Error("denied: the event has no tool_input");
    return codex_text(event_["tool_input"], key);
  }

  const std::string& folder() const {
    const std::string& cwd = codex_text(event_, "cwd");
    if (!cwd.starts_with('/')) throw Error("denied: the event's cwd is not an absolute path");
    return cwd;
  }

  const std::string& executable() const { return policy_.places.executable; }
  bool may_escalate() const { return !policy_.settings.commands.no_escalation; }

  /// The denial, or nothing. A hook cannot make Codex prompt for a patch, so what needs a person is denied.
  std::string judge_patch(std::string_view patch, const std::string& base) {
    for (const std::string& named : paths_in_patch(patch)) {
      const std::string path = join_path(base, named);  // Codex does not expand "~".
      Verdict verdict = judge_write(policy_, path, base).verdict;
      if (verdict.allowed()) continue;
      const bool could_escalate = std::exchange(verdict.decision, Decision::kDeny) == Decision::kAsk && may_escalate();
      context_.log("write", path, verdict);
      return deny(
          {verdict, cat("denied a patch to ", printable(path), ": ", cite(verdict), '.', how_to_allow(verdict),
                        could_escalate ? " Approval can be asked for a shell command, but not for a patch." : "")},
          could_escalate);
    }
    return {};
  }

  std::string deny(const Judgement& judgement, bool escalation_would_help) const {
    std::string reason = "policyc: " + judgement.message;
    if (escalation_would_help && may_escalate()) reason += cat('\n', codex_retry_advice(policy_.places));
    return codex_refusal("PreToolUse", reason);
  }

  static std::string rewrite(const std::string& command, const std::string& for_person = {}) {
    return codex_reply("PreToolUse", {{"permissionDecision", "allow"}, {"updatedInput", {{"command", command}}}},
                       for_person);
  }

  const CodexJson& event_;
  HookContext& context_;
  const Session& session_;
  const PolicyView& policy_;
};

struct CodexHandler {
  std::string_view event_name;
  std::string_view tool;
  std::string (CodexEvent::*answer)();
};

/// integrations/codex/hooks.json subscribes to these.
constexpr CodexHandler kCodexHandlers[] = {
    {"PreToolUse", "Bash", &CodexEvent::before_command},
    {"PreToolUse", "apply_patch", &CodexEvent::before_patch},
    {"PreToolUse", "view_image", &CodexEvent::before_image},
    {"PermissionRequest", "Bash", &CodexEvent::before_command_prompt},
    {"PermissionRequest", "write_stdin", &CodexEvent::before_input_prompt},
    {"PostToolUse", "Bash", &CodexEvent::after_command},
    {"SessionStart", "", &CodexEvent::start_session},
};

bool codex_output_tells_of_denial(const CodexJson& event) {
  const auto response = event.find("tool_response");
  return response != event.end() && response->is_string() && tells_of_denial(response->get_ref<const std::string&>());
}

std::string answer_codex(const CodexJson& event, HookContext& context) {
  const std::string& name = codex_text(event, "hook_event_name");
  if (name == "PostToolUse" && !codex_output_tells_of_denial(event)) return {};
  for (const CodexHandler& handler : kCodexHandlers) {
    if (handler.event_name != name || (!handler.tool.empty() && handler.tool != codex_text(event, "tool_name")))
      continue;
    return (CodexEvent(event, context).*handler.answer)();
  }
  return {};
}

}  // namespace

constexpr Harness kCodexHarness = {
    .name = kCodexName,
    .answer = answer_codex,
    .refusal = codex_refusal,
    .prepare_exec = prepare_codex_exec,
    .retry_advice = codex_retry_advice,
    .prompt_advice =
        "Repeat the call with sandbox_permissions=\"require_escalated\" and a justification. If Codex does not ask the "
        "user then, see policyc doctor",
    .install = install_codex,
    .uninstall = uninstall_codex,
    .diagnose = diagnose_codex,
};

}  // namespace policyc
