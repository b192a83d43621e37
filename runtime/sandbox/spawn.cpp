#include "runtime/sandbox/spawn.h"

#include <sched.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

/// The child shares memory and descriptors with its suspended parent until it execs, and answers through this.
struct ChildFrame {
  char* const* argv;
  const InheritedSignals& signals;
  const Confinement& confinement;
  const char* failed_step = nullptr;
  int error = 0;
  int listener = -1;
};

const char* confine_self(ChildFrame& frame) {
  if (frame.confinement.process_group > 0 && setpgid(0, frame.confinement.process_group) < 0)
    return "join policyc's process group";
  if (!frame.confinement.limits.take_on()) return "put the command under its limits";
  if (!keep_only(frame.confinement.capabilities)) return "drop the command's capabilities";
  if (!frame.confinement.domain.enter()) return "apply the command's Landlock rules";
  if (frame.signals.ignores_children) signal(SIGCHLD, SIG_IGN);
  sigprocmask(SIG_SETMASK, &frame.signals.blocked, nullptr);
  if (!frame.confinement.has_listener)
    return load_filter_without_listener(frame.confinement.filter) < 0 ? "load the seccomp filter" : nullptr;
  frame.listener = load_filter(frame.confinement.filter);  // Last, as nobody answers it until the exec.
  return frame.listener < 0 ? "load the seccomp filter" : nullptr;
}

int become_command(void* argument) {
  ChildFrame& frame = *static_cast<ChildFrame*>(argument);
  frame.failed_step = confine_self(frame);
  if (frame.failed_step == nullptr) execvp(frame.argv[0], frame.argv);
  frame.error = errno;
  _exit(127);
}

std::vector<char*> as_c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Spawned spawn_confined(const std::vector<std::string>& argv, const Environment& environment,
                       const InheritedSignals& signals, const Confinement& confinement) {
  std::vector<std::string> variables;
  variables.reserve(environment.size());
  for (const auto& [name, value] : environment) variables.push_back(cat(name, '=', value));
  std::vector<char*> variable_pointers = as_c_strings(variables);
  const std::vector<char*> argument_pointers = as_c_strings(argv);

  // execvp copies the arguments onto the stack when it falls back to the shell.
  const size_t stack_words = 4096 + argv.size();
  const auto stack = std::make_unique_for_overwrite<max_align_t[]>(stack_words);  // NOLINT(*-avoid-c-arrays)
  ChildFrame frame{argument_pointers.data(), signals, confinement};
  char** const own_variables = std::exchange(environ, variable_pointers.data());
  const pid_t pid = clone(become_command, &stack[stack_words], CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &frame);
  environ = own_variables;
  must(pid, "start the command");
  if (frame.failed_step != nullptr) fail_to(frame.failed_step, frame.error);
  return {pid, UniqueFd(frame.listener), frame.error};
}

}  // namespace policyc
