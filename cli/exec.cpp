// `exec`, `ask` and `escalate`: what hooks wrap an agent's commands with.
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/agents.h"
#include "cli/allow.h"
#include "cli/confine.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "hooks/harness/codex_wrapper.h"
#include "hooks/harness/wrapped_script.h"
#include "runtime/engines/host_probe.h"
#include "state/log.h"

namespace policyc {
namespace {

Session required_session(const std::string& id) {
  std::optional<Session> session = Session::load(find_home(), id);
  if (!session) {
    throw Error(
        cat("there is no session ", in_quotes(id), ", so nothing was run; restart the agent, or see policyc doctor"));
  }
  require_own_session(*session, current_environment());
  return std::move(*session);
}

[[noreturn]] void run_outside(const PolicyOptions& options, std::vector<std::string> argv, const std::string& shown) {
  const LoadedSettings loaded = load_settings(options);
  if (const std::optional<Origin>& origin = loaded.settings.commands.no_escalation) {
    throw Error(cat("nothing may run outside the sandbox: commands.escalate = false (", origin->str(), ')'));
  }
  // No shell runs an agent's approval, so neither its folder nor its PATH has a say.
  if (const auto approval = options.places ? read_approval(shown, loaded.places.executable) : std::nullopt) {
    _exit(allow_command({options, *approval}));
  }
  append_to_log(loaded.places.home, {{"", loaded.places.workspace, options.agent, "escalation", "ran", shown}});
  std::vector<char*> pointers;
  pointers.reserve(argv.size() + 1);
  for (std::string& word : argv) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  const int error = errno;
  tell(cat("cannot run ", in_quotes(argv[0]), ": ", describe_errno(error)));
  _exit(error == ENOENT ? 127 : 126);
}

}  // namespace

int exec_command(const ExecOptions& options) {
  refuse_if_nested();
  const Session session = required_session(options.session);
  const Harness& harness = find_harness(session.field("agent"));
  if (options.prompted)
    require_prompt(session, {WrappedScript::Way::kAsk, options.command.back()}, harness.prompt_advice);
  Execution execution = harness.prepare_exec(session, options.command, current_environment());
  RunOptions run{.policy = session_policy(session), .command = std::move(execution.argv)};
  if (execution.outside) run_outside(run.policy, run.command, execution.shown);
  run_confined(run, harness.retry_advice(run.policy.places.value()));
}

int escalate_command(const ExecOptions& options) {
  if (inside_a_sandbox()) {
    throw Error("a command cannot leave the sandbox by itself; the agent must ask the person, as the denial describes");
  }
  PolicyOptions policy;
  if (!options.session.empty()) {
    const Session session = required_session(options.session);
    require_prompt(session, {WrappedScript::Way::kEscalate, options.command.back()},
                   find_harness(session.field("agent")).prompt_advice);
    policy = session_policy(session);
  }
  run_outside(policy, options.command, options.command.back());
}

}  // namespace policyc
