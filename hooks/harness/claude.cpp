#include "hooks/harness/claude.h"

#include <nlohmann/json.hpp>

#include "base/file_view.h"
#include "base/text.h"
#include "hooks/approval.h"
#include "hooks/harness/claude_install.h"
#include "hooks/harness/claude_notes.h"
#include "hooks/harness/claude_script.h"
#include "hooks/harness/claude_shell.h"
#include "hooks/harness/claude_tools.h"
#include "hooks/harness/event_fields.h"

namespace policyc {
namespace {

using ClaudeJson = nlohmann::json;

std::string claude_line(const ClaudeJson& answer) {
  return answer.dump(-1, ' ', false, ClaudeJson::error_handler_t::replace) + '\n';
}

/// With no decision, Claude Code's own rules and prompts apply.
std::string claude_decision(std::optional<Decision> decision, const std::string& reason, ClaudeJson new_input = {}) {
  if (!decision && new_input.is_null()) return {};
  ClaudeJson output = {{"hookEventName", "PreToolUse"}};
  if (decision) {
    output["permissionDecision"] = to_string(*decision);
    output["permissionDecisionReason"] = reason.starts_with("policyc: ") ? reason : "policyc: " + reason;
  }
  if (!new_input.is_null()) output["updatedInput"] = std::move(new_input);
  return claude_line({{"hookSpecificOutput", std::move(output)}});
}

std::string claude_refusal(std::string_view event_name, const std::string& reason) {
  if (event_name.empty() || event_name == "PreToolUse") return claude_decision(Decision::kDeny, reason);
  return claude_line({{"systemMessage", reason}});
}

class ClaudeEvent {
 public:
  ClaudeEvent(const ClaudeJson& event, HookContext& context) : event_(event), context_(context) {}

  std::string answer() {
    const std::string name = needed_field(event_, "hook_event_name");
    if (name == "PreToolUse") return before_tool();
    if (name == "PostToolUse" || name == "PostToolUseFailure") return after_tool(name);
    if (name == "SessionStart") return start();
    if (name == "SessionEnd") end();
    if (name == "PermissionRequest") note_prompt(session(), text_field(input(), "command"));
    if (name == "UserPromptExpansion") cancel_tickets(session());
    return {};
  }

 private:
  const Session& session() {
    if (session_ != nullptr) return *session_;
    // The event's `cwd` follows the model's `cd`.
    const std::string project = variable(context_.environment(), "CLAUDE_PROJECT_DIR");
    session_ =
        &context_.open_session(needed_field(event_, "session_id"), project.empty() ? context_.own_folder() : project);
    return *session_;
  }

  const PolicyView& policy() {
    session();
    return context_.policy();
  }

  const ClaudeJson& input() const { return tool_input_of(event_); }
  std::string folder() const { return folder_of(event_); }

  /// When a call also trips one of Claude Code's own checks, as touching .git or .claude does, that check takes the
  /// place of the hook's "ask". Only these modes put it to a person; the others pass it, or leave it to a classifier.
  bool asking_is_certain() const {
    const std::string mode = text_field(event_, "permission_mode");
    return mode == "default" || mode == "acceptEdits";
  }

  /// The wrapper goes in before the policy is read: while that is invalid, commands must fail and not run unconfined.
  std::string start() {
    const std::string env_file = variable(context_.environment(), "CLAUDE_ENV_FILE");
    if (env_file.empty()) throw Error("Claude Code gave no CLAUDE_ENV_FILE, so it will ask about each command");
    add_wrapper_to(env_file, session());
    // After compaction, Claude Code may go on with the env files that it has already read.
    if (text_field(event_, "source") != "compact") rely_on_wrapper_in(env_file, session());

    ClaudeJson answer;
    answer["hookSpecificOutput"] = {{"hookEventName", "SessionStart"},
                                    {"additionalContext", claude_opening_note(policy())}};
    if (!context_.notices().empty()) answer["systemMessage"] = "policyc: " + join(context_.notices(), "\npolicyc: ");
    return claude_line(answer);
  }

  void end() {
    // For these two the process lives on, and so may the background agents of the session that it leaves.
    const std::string reason = text_field(event_, "reason");
    if (reason == "clear" || reason == "resume") {
      cancel_tickets(session());
    } else {
      session().end();
    }
  }

  std::string before_tool() {
    const std::string name = needed_field(event_, "tool_name");
    if (name == "Monitor" && !input().contains("command")) return before_web_socket();
    if (name == "Bash" || name == "Monitor") return before_command(needed_field(input(), "command"));
    if (name == "PowerShell") throw Error("PowerShell would run outside the sandbox; use the Bash tool");
    if (const ClaudeTool* tool = find_claude_tool(name)) {
      const bool searches = tool->pattern_field != nullptr;
      return before_use(tool->action, (searches ? text_field : needed_field)(input(), tool->target_field),
                        searches ? text_field(input(), tool->pattern_field) : "");
    }
    if (name.starts_with("mcp__")) return {};
    cancel_tickets(session());
    if (name == "EnterWorktree" || (name == "Agent" && text_field(input(), "isolation") == "worktree")) {
      return answer_use(judge_new_worktree(policy(), folder()), ToolAction::kWrite, folder());
    }
    return {};
  }

  std::string before_web_socket() {
    const std::string url = needed_field(input().value("ws", ClaudeJson::object()), "url");
    return before_use(ToolAction::kFetch, ascii_lower(url).starts_with("ws") ? "http" + url.substr(2) : url, "");
  }

  std::string before_use(ToolAction action, const std::string& target, const std::string& pattern) {
    const ToolUse use{action, target, pattern, folder(), needed_field(event_, "session_id")};
    return answer_use(judge_tool_use(policy(), use), action, target);
  }

  std::string answer_use(Judgement judgement, ToolAction action, const std::string& target) {
    if (judgement.verdict.allowed()) return {};
    if (action == ToolAction::kWrite && judgement.verdict.decision == Decision::kAsk && !asking_is_certain()) {
      judgement.verdict.decision = Decision::kDeny;
      judgement.message += "\nIn this permission mode, a file tool cannot be sure of asking the user.";
    }
    settle(judgement, log_kind(action), target);
    return claude_decision(judgement.verdict.decision, judgement.message);
  }

  std::string before_command(const std::string& sent) {
    if (sent.find(kTicketMarker) != std::string::npos) {
      cancel_tickets(session());
      throw Error(cat("a command may not hold ", in_quotes(trim(kTicketMarker)), "; only policyc adds that line"));
    }
    const bool wants_out = input().value("dangerouslyDisableSandbox", false);
    const std::optional<ApprovalRequest> approval = read_approval(sent, policy().places.executable);
    const std::string command = approval ? approval->command() : sent;
    Judgement judgement =
        approval ? judge_approval(policy(), *approval) : judge_script(policy(), command, folder(), !wants_out);
    const bool escalates = approval || wants_out || judgement.runs_outside;

    if (escalates && !approval) require_approval(judgement);
    settle(judgement, escalates ? "escalation" : "command", command);
    std::optional<Decision> decision = judgement.verdict.decision;
    if (decision == Decision::kDeny) return claude_decision(decision, judgement.message);

    const bool wrapped = wrapper_will_run(session());
    // A line that we add to the command is lost if another hook rewrites it too, and our allow would still count.
    if (decision == Decision::kAllow && (!wrapped || text_field(event_, "permission_mode") == "plan")) decision.reset();
    std::string text = wrapped ? command : session_wrapper(session()) + command;
    if (escalates) text = escalated_command(session(), text);
    if (decision == Decision::kAsk && !asking_is_certain()) {
      require_prompt(session(), text);
    } else if (judgement.verdict.allowed()) {
      note_prompt(session(), text);  // An earlier policy may have wanted one.
    }
    ClaudeJson new_input;
    if (text != sent) {
      new_input = input();
      new_input["command"] = std::move(text);
    }
    return claude_decision(decision, decision == Decision::kAllow ? "runs in the sandbox" : judgement.message,
                           std::move(new_input));
  }

  static void require_approval(Judgement& judgement) {
    if (judgement.verdict.decision == Decision::kDeny) return;
    const std::string warning = "This runs OUTSIDE the sandbox, with all your files, secrets and network.";
    judgement.message = judgement.verdict.allowed() ? warning : cat(warning, '\n', judgement.message);
    if (judgement.verdict.allowed()) judgement.verdict = {Decision::kAsk, "leaving the sandbox", std::string(kBuiltIn)};
  }

  /// Logs the final decision. Claude Code would show a hook's prompt even in the mode that promises none.
  void settle(Judgement& judgement, std::string_view kind, std::string_view target) {
    if (judgement.verdict.decision == Decision::kAsk && text_field(event_, "permission_mode") == "dontAsk") {
      judgement.verdict.decision = Decision::kDeny;
      judgement.message += "\nThat needs the user's approval, and nobody is asked in dontAsk mode.";
    }
    context_.log(kind, target, judgement.verdict);
  }

  std::string after_tool(const std::string& event_name) {
    if (text_field(event_, "tool_name") != "Bash" || split_ticket(text_field(input(), "command"))) return {};
    const bool failed = event_name == "PostToolUseFailure";
    const ClaudeJson response = event_.value("tool_response", ClaudeJson::object());
    const FinishedCommand command{.output = failed
                                                ? event_.value("error", "")
                                                : cat(response.value("stdout", ""), '\n', response.value("stderr", "")),
                                  .failed = failed,
                                  .duration = std::chrono::milliseconds(event_.value("duration_ms", 0)),
                                  .folder = folder()};
    if (!may_show_denial(command)) return {};
    const std::string note = claude_denial_note(policy(), command);
    if (note.empty()) return {};
    return claude_line({{"hookSpecificOutput", {{"hookEventName", event_name}, {"additionalContext", note}}}});
  }

  const ClaudeJson& event_;
  HookContext& context_;
  const Session* session_ = nullptr;
};

}  // namespace

const Harness& claude_harness() {
  static constexpr Harness kHarness = {
      .name = "claude",
      .answer = [](const ClaudeJson& event, HookContext& context) { return ClaudeEvent(event, context).answer(); },
      .refusal = claude_refusal,
      .prepare_exec = prepare_claude_exec,
      .retry_advice = claude_retry_advice,
      .install = install_claude,
      .uninstall = uninstall_claude,
      .diagnose = [](const InstallContext& context) { return diagnose_claude(context, disk()); },
  };
  return kHarness;
}

}  // namespace policyc
