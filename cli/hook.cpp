// `policyc hook AGENT`: answers one event. Agents run a command when its hook fails, so this always answers.
#include <sys/time.h>

#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "cli/agents.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "compiler/sources/file_rules.h"
#include "state/log.h"

namespace policyc {
namespace {

/// The agents are told to wait longer than this.
constexpr unsigned kHookSeconds = 8;

class LazyHookContext final : public HookContext {
 public:
  explicit LazyHookContext(std::string_view agent) : agent_(agent) {}

  const Environment& environment() const override {
    if (!environment_) environment_ = current_environment();
    return *environment_;
  }
  std::string own_folder() const override { return current_folder(); }

  const Session& open_session(std::string_view agents_own_id, const std::string& folder) override {
    const std::string id = Session::id_for(agent_, agents_own_id, folder);
    home_ = find_home();
    session_ = Session::load(home_, id);
    if (!session_) session_ = Session::create(home_, id, session_fields(agent_, folder));
    return *session_;
  }

  const PolicyView& policy() override {
    if (view_) return *view_;
    const LoadedSettings& from = loaded();
    const auto lazily = [&from](std::optional<FilePolicy>& slot, auto build) {
      return [&from, &slot, build]() -> const FilePolicy& {
        if (!slot) slot = build(from.settings, from.places, workspace_view(from.places));
        return *slot;
      };
    };
    return view_.emplace(PolicyView{from.places, from.settings, lazily(hidden_, build_hidden_policy),
                                    lazily(files_, build_file_policy)});
  }

  std::vector<std::string> notices() override {
    std::vector<std::string> all = loaded().notices;
    if (std::optional<std::string> notice = writable_home_notice(loaded())) all.push_back(std::move(*notice));
    return all;
  }

  void log(std::string_view kind, std::string_view target, const Verdict& verdict) override {
    append_to_log(home_,
                  {{"", session_.value().field("workspace"), std::string(agent_), std::string(kind),
                    std::string(to_string(verdict.decision)), std::string(target), verdict.rule, verdict.source}});
  }

 private:
  const LoadedSettings& loaded() {
    if (!loaded_) loaded_ = load_settings(session_policy(session_.value()));
    return *loaded_;
  }

  std::string_view agent_;
  std::string home_;
  mutable std::optional<Environment> environment_;
  std::optional<Session> session_;
  std::optional<LoadedSettings> loaded_;
  std::optional<FilePolicy> hidden_;
  std::optional<FilePolicy> files_;
  std::optional<PolicyView> view_;
};

/// Exit status 2, with a reason on standard error, blocks the call in every agent.
void refuse_on_signal(int number) {
  const std::string_view reason = number == SIGALRM ? "policyc: denied: judging this call took too long\n"
                                                    : "policyc: denied: policyc failed while judging this call\n";
  write_all(STDERR_FILENO, reason);
  _exit(2);
}

void refuse_on_faults() {
  static char stack[32768];  // For when the fault is that the stack has run out.
  const stack_t spare{.ss_sp = stack, .ss_size = sizeof stack};
  sigaltstack(&spare, nullptr);
  struct sigaction action {};
  action.sa_handler = refuse_on_signal;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGALRM}) sigaction(number, &action, nullptr);
  alarm(kHookSeconds);
}

}  // namespace

int hook_command(std::string_view agent) {
  refuse_on_faults();
  try {
    const Harness& harness = find_harness(agent);
    LazyHookContext context(harness.name);
    const Result<std::string> input = read_all(STDIN_FILENO, kMaxEventBytes);
    const std::string answer =
        input ? answer_event(harness, *input, context)
              : harness.refusal("", cat("policyc: cannot read the event, which may have ", kMaxEventBytes >> 20,
                                        " MiB at most: ", describe_errno(input.error())));
    _exit(write_all(STDOUT_FILENO, answer) ? 0 : 2);  // Freeing the policy would only take time.
  } catch (const std::exception& error) {
    tell(error.what());
    return 2;
  }
}

}  // namespace policyc
