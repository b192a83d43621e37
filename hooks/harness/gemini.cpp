#include "hooks/harness/gemini.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "hooks/harness/event_fields.h"
#include "hooks/harness/gemini_rules.h"
#include "hooks/harness/gemini_setup.h"
#include "hooks/harness/gemini_tools.h"
#include "hooks/harness/wrapped_calls.h"

namespace policyc {
namespace {

using GeminiJson = nlohmann::json;
using GeminiWay = WrappedScript::Way;

/// `for_person` is shown by Gemini's interface, and not to the model.
std::string gemini_reply(GeminiJson reply, const std::string& for_person = {}) {
  if (!for_person.empty()) reply["systemMessage"] = for_person;
  // Gemini decodes each piece that it reads by itself, which would break a character that spans two.
  return reply.dump(-1, ' ', true, GeminiJson::error_handler_t::replace) + '\n';
}

std::string gemini_output(const char* key, GeminiJson value, const std::string& for_person = {}) {
  return gemini_reply({{"hookSpecificOutput", {{key, std::move(value)}}}}, for_person);
}

std::string gemini_refusal(std::string_view event_name, const std::string& reason) {
  if (event_name.empty() || event_name == "BeforeTool") return gemini_reply({{"decision", "deny"}, {"reason", reason}});
  return gemini_output("additionalContext", reason, reason);
}

std::string gemini_retry_advice(const Places& /*places*/) {
  return "If the task needs this, send it as policyc escalate -- 'COMMAND', which asks the user to let it run outside "
         "the sandbox. To ask for a host only, send policyc allow HOST as a command of its own.";
}

/// A hook's own "ask" is never used: it overrides the user's deny rules, and with no terminal nothing answers it.
class GeminiEvent {
 public:
  GeminiEvent(const GeminiJson& event, HookContext& context)
      : event_(event),
        context_(context),
        session_(context.open_session(needed_field(event, "session_id"), context.own_folder())),
        policy_(context.policy()) {}

  std::string start_session() {
    std::string note =
        opening_note(policy_.places) + " A command's processes end with it, so start servers with is_background.";
    if (may_escalate()) note += cat(' ', gemini_retry_advice(policy_.places));
    const std::string notices = join(context_.notices(), "\n");
    return gemini_output("additionalContext", note, notices.empty() ? "" : "policyc: " + notices);
  }

  std::string before_command() {
    GeminiJson input = tool_input_of(event_);
    RoutedCommand routed = route_command(policy_, needed_field(input, "command"), command_folder());
    if (!routed.is_denied()) apply_users_rules(routed);
    record_route(routed, session_, context_);
    if (routed.is_denied()) return deny(routed.judgement.message, routed.escalation_would_help);
    std::string note = routed.note_for_person();
    if (note.empty() && routed.wrapped.way == GeminiWay::kEscalate) {
      note = "policyc: This runs OUTSIDE the sandbox, with all your files, secrets and network.";
    }
    // Gemini shows the description in place of a long command.
    if (text_field(input, "description").empty()) input["description"] = printable(routed.wrapped.script);
    if (routed.wrapped.way != GeminiWay::kExec) input.erase("description");
    // It would turn the prompt into one about Gemini's own sandbox, whose "always" outlives policyc.
    input.erase("additional_permissions");
    input["command"] = routed.wrapped.command(policy_.places.executable, session_);
    return gemini_output("tool_input", std::move(input), note);
  }

  std::string before_tool(const GeminiTool& tool) {
    GeminiToolUse use =
        judge_gemini_tool(policy_, tool, tool_input_of(event_), folder_of(event_), context_.environment());
    if (use.judgement.verdict.allowed() && !use.new_input.is_null()) {
      // The user's rules may name the path as it was sent.
      const GeminiRules rules = users_rules();
      use.judgement = rules.judge_call(tool.name, tool_input_of(event_));
      if (use.judgement.verdict.decision == Decision::kAsk) {
        if (!rules.judge_call(tool.name, use.new_input).verdict.allowed()) {
          return gemini_output("tool_input", std::move(use.new_input));
        }
        // Gemini asks only about the path as it was sent, and looks for another file if that one is missing.
        if (disk().type_of(use.target) && !disk().read_link(use.target)) return {};
      }
    }
    if (use.judgement.verdict.allowed()) {
      return use.new_input.is_null() ? "" : gemini_output("tool_input", std::move(use.new_input));
    }
    const bool needs_person = std::exchange(use.judgement.verdict.decision, Decision::kDeny) == Decision::kAsk;
    context_.log(log_kind(tool.action), use.target, use.judgement.verdict);
    if (!needs_person || !may_escalate()) return deny(use.judgement.message, false);
    return deny(use.judgement.message + " Approval can be asked for a shell command, but not for this tool.", true);
  }

  /// Gemini waits for this hook, and then shows its prompt.
  std::string before_prompt() {
    const std::string command = text_field(event_.at("details"), "command");
    const std::optional<WrappedScript> wrapped = read_wrapper(command, policy_.places.executable);
    if (wrapped && wrapped->way != GeminiWay::kExec) note_prompt(session_, *wrapped);
    return {};
  }

  std::string after_command(const std::string& output) {
    const std::string command = needed_field(tool_input_of(event_), "command");
    const std::optional<WrappedScript> wrapped = read_wrapper(command, policy_.places.executable);
    if (!wrapped || wrapped->way == GeminiWay::kEscalate) return {};
    std::vector<std::string> lines = unreported_reads(context_, output, command_folder());
    if (lines.empty()) return {};
    if (may_escalate()) lines.push_back(gemini_retry_advice(policy_.places));
    return gemini_output("additionalContext", join(lines, "\n"));
  }

 private:
  bool may_escalate() const { return !policy_.settings.commands.no_escalation; }

  std::string command_folder() const {
    const std::string chosen = text_field(tool_input_of(event_), "dir_path");
    return chosen.empty() ? folder_of(event_) : clean_path(join_path(folder_of(event_), chosen));
  }

  GeminiRules users_rules() const {
    return GeminiRules(GeminiFiles(policy_.places.home, session_.field("folder"), context_.environment()));
  }

  void apply_users_rules(RoutedCommand& routed) const {
    Judgement theirs =
        users_rules().judge_command(tool_input_of(event_), routed.wrapped.script, routed.judgement.commands);
    if (theirs.verdict.allowed()) return;
    if (theirs.verdict.decision == Decision::kAsk && routed.wrapped.way != GeminiWay::kExec) return;
    if (routed.wrapped.way == GeminiWay::kExec) routed.wrapped.way = GeminiWay::kAsk;
    routed.judgement = std::move(theirs);
  }

  std::string deny(const std::string& message, bool escalation_would_help) const {
    std::string reason = "policyc: " + message;
    if (escalation_would_help && may_escalate()) reason += cat('\n', gemini_retry_advice(policy_.places));
    return gemini_refusal("BeforeTool", reason);
  }

  const GeminiJson& event_;
  HookContext& context_;
  const Session& session_;
  const PolicyView& policy_;
};

std::string answer_gemini(const GeminiJson& event, HookContext& context) {
  const std::string name = needed_field(event, "hook_event_name");
  if (name == "SessionStart") return GeminiEvent(event, context).start_session();
  if (name == "BeforeTool") {
    const std::string tool_name = needed_field(event, "tool_name");
    if (tool_name == kGeminiShellTool) return GeminiEvent(event, context).before_command();
    if (const GeminiTool* tool = find_gemini_tool(tool_name)) return GeminiEvent(event, context).before_tool(*tool);
  } else if (name == "Notification" && text_field(event, "notification_type") == "ToolPermission") {
    if (text_field(event.at("details"), "type") == "exec") return GeminiEvent(event, context).before_prompt();
  } else if (name == "AfterTool" && text_field(event, "tool_name") == kGeminiShellTool) {
    const std::string output = event.at("tool_response").value("llmContent", "");
    if (tells_of_denial(output)) return GeminiEvent(event, context).after_command(output);
  }
  return {};
}

}  // namespace

constexpr Harness kGeminiHarness = {
    .name = "gemini",
    .answer = answer_gemini,
    .refusal = gemini_refusal,
    .prepare_exec = [](const Session& /*session*/, std::vector<std::string> argv,
                       const Environment& /*environment*/) { return Execution{.argv = std::move(argv)}; },
    .retry_advice = gemini_retry_advice,
    .prompt_advice = "Gemini CLI did not ask the user, so tell them what you need; they can run policyc doctor",
    .install = install_gemini,
    .uninstall = uninstall_gemini,
    .diagnose = diagnose_gemini,
};

}  // namespace policyc
