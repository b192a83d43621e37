#include "cli/task.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/confine.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/task_digest.h"
#include "cli/task_secrets.h"
#include "cli/task_setup.h"
#include "compiler/policy/task_phase.h"
#include "runtime/engines/choice.h"
#include "runtime/engines/signals.h"
#include "runtime/sandbox/descriptors.h"
#include "state/task_record.h"

namespace policyc {
namespace {

/// Without some of its keys, a set-up would fail late, or a secret would reach the command.
void require_whole_task(const MergedLayers& layers, const Places& places) {
  const auto refuse = [&](const std::vector<Entry>& ignored, std::string_view advice) {
    for (const Entry& entry : ignored) {
      if (!is_named_by(*entry.key, "task")) continue;
      tell_ignored_grants(layers, places);
      throw Error(cat("nothing was run, as ", entry.key->name, " (", entry.rule.origin.str(), ") ", advice));
    }
  };
  refuse(layers.locked, "is locked by the administrator");
  refuse(layers.untrusted, "is not trusted; read the policy, then run: policyc trust");
}

UniqueFd wait_for_turn(const TaskRecord& record) {
  return record.take_turn([] { tell("waiting for another task of this workspace"); });
}

/// The outer shell joins the script's two streams, which leaves standard error to the launcher's own messages.
RunOptions setup_options(const TaskOptions& options, const std::string& workspace, const std::string& script) {
  RunOptions setup = options.run;
  setup.policy.task_phase = TaskPhase::kSetup;
  if (!setup.report_file.empty() && !setup.report_file.starts_with("/dev/")) {
    setup.policy.own_files.push_back(absolute_path(setup.report_file));
  }
  setup.report_file.clear();
  // The host's shell need not be in another root.
  const std::string shell = setup.rootfs.empty() ? options.shell : "/bin/sh";
  setup.command = {shell,
                   "-c",
                   cat(R"(exec 2>&1; cd "$1" && exec "$0" -e )", shell.ends_with("/bash") ? "-o pipefail " : "",
                       R"(-c -- "$2" task.setup)"),
                   shell,
                   workspace,
                   script};
  return setup;
}

std::string first_line_of(std::string_view script) {
  const std::string_view whole = trim(script);
  const std::string_view line = whole.substr(0, std::min<size_t>(whole.find('\n'), 80));
  return cat(printable(line), line.size() < whole.size() ? " ..." : "");
}

/// Returns only if a successful set-up is on record.
void ensure_set_up(const TaskOptions& options, const Places& places, const MergedLayers& layers,
                   const TaskSecrets& secrets) {
  const TaskRecord record(places.home, places.workspace);
  const UniqueFd turn = wait_for_turn(record);
  const SetupState before = record.read();
  // Taken before the set-up, so that an edit made while it runs is not missed.
  SetupDigests digests = setup_digests(options.run, places, layers);
  const std::string why = options.fresh ? "--fresh" : why_set_up(before, digests);
  if (why.empty()) return tell("reusing the set-up; --fresh runs it again");

  Settings settings = layers.settings;
  enter_setup_phase(settings);
  require_setup_secrets(settings, places.environment);
  // A running command could read the secrets from the set-up's files, or change what it runs.
  bool has_waited = false;
  const UniqueFd alone = record.occupy(true, [&] {
    has_waited = true;
    tell("waiting for this workspace's other tasks to end");
  });
  // Their commands may have changed an input meanwhile.
  if (has_waited) digests.inputs = setup_digests(options.run, places, layers).inputs;
  const std::string& script = settings.task.setup.value().text;
  const RunOptions setup = setup_options(options, places.workspace, script);
  const Policy policy = load_policy(setup.policy);

  const int64_t since = before.unsearched_since.value_or(file_clock_now());
  record.write({.unsearched_since = since});
  tell(cat("setting up (", why, "): ", first_line_of(script)));
  const auto started = std::chrono::steady_clock::now();
  const auto [status, interruption] = run_setup(setup, secrets, record.log_path());
  const bool is_clear = secrets.clear_files(policy, since);
  const bool succeeded = status == 0 && interruption == 0;
  if (is_clear) record.write({.done = succeeded ? std::optional(digests) : std::nullopt});

  if (interruption != 0) end_like_command(W_EXITCODE(0, interruption));
  if (!succeeded) {
    throw Error(cat("the set-up failed with ",
                    WIFEXITED(status) ? cat("status ", WEXITSTATUS(status)) : cat("signal ", WTERMSIG(status)),
                    ", so the command was not run; the log is ", printable(record.log_path())));
  }
  if (!is_clear) {
    throw Error(
        "the command was not run, as it could read a secret there; have task.setup remove the file or keep it in "
        "$TMPDIR, or make the secret a [[credential]]");
  }
  const auto tenths = (std::chrono::steady_clock::now() - started) / std::chrono::milliseconds(100);
  tell(cat("set up in ", tenths / 10, '.', tenths % 10, " s"));
}

/// A new image, so that no process of the second phase has a secret in its memory or in /proc.
[[noreturn]] void restart_for_command(const TaskOptions& options, const Places& places,
                                      const Environment& environment) {
  std::vector<std::string> words{places.executable, "task", kAfterSetupFlag, places.workspace};
  words.insert(words.end(), options.words.begin(), options.words.end());
  std::vector<std::string> assignments;
  assignments.reserve(environment.size());
  for (const auto& [name, value] : environment) assignments.push_back(cat(name, '=', value));
  const auto pointers_to = [](std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
    return pointers;
  };
  execve(places.executable.c_str(), pointers_to(words).data(), pointers_to(assignments).data());
  fail_to("start policyc again for the task's command");
}

[[noreturn]] void run_task_command(RunOptions options, const Places& places, bool has_setup) {
  options.policy.task_phase = TaskPhase::kCommand;
  if (!has_setup) run_confined(options);
  const TaskRecord record(places.home, places.workspace);
  UniqueFd turn = wait_for_turn(record);
  if (!record.read().done) throw Error("the set-up has been undone by another task or by policyc clean; try again");
  const UniqueFd shared = record.occupy(false, [] { tell("waiting for another task's set-up to end"); });
  turn.reset();
  run_confined(options);
}

}  // namespace

int task_command(TaskOptions options) {
  refuse_if_nested();
  engine_named(options.run.engine);
  reserve_standard_streams();
  PolicyOptions& policy = options.run.policy;
  // The set-up must not move the workspace, as it could with `git init`.
  const Places places = find_places(options.after_setup.empty() ? policy.workspace : options.after_setup);
  policy.workspace = places.workspace;
  const MergedLayers layers = load_layers(policy, places);
  require_valid(layers);
  require_whole_task(layers, places);
  const TaskSettings& task = layers.settings.task;
  if (!options.after_setup.empty()) run_task_command(options.run, places, task.setup.has_value());

  const TaskSecrets secrets(task.secrets, places.environment);
  if (task.setup) {
    ensure_set_up(options, places, layers, secrets);
  } else {
    tell("the policy has no task.setup, so only the command runs");
  }
  restart_for_command(options, places, secrets.removed_from(places.environment));
}

}  // namespace policyc
